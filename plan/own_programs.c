/* The jails of our own programs that run beside a plugin. Each holds its program and the host's
 * libraries, and nothing that can be written to. */
#include "plan/parts.h"
#include "policy/paths.h"

#include <errno.h>

#define PROXY_INSIDE "/app/mcp-proxy"

bool plan_check_own_program(const struct planner *planner, const char *path)
{
    struct trusted_path found;

    if (trust_resolve(path, plan_trust_in_code(planner), &found, planner->problem))
        return true;
    return planner->problem->error_number == ENOENT &&
           problem_set(planner->problem, "%s is missing; install MCP Switchboard again", path);
}

/* The plugin's plan has checked who owns the file. From a user namespace that cannot be seen. */
static bool add_file_of_host(const struct planner *planner, const char *inside, const char *host)
{
    struct trusted_path found;

    if (!trust_resolve(host, TRUST_ANYONE, &found, planner->problem))
        return false;
    plan_add_node(planner->arena, planner->plan,
                  (struct node){.kind = NODE_BIND,
                                .inside = inside,
                                .source = arena_format(planner->arena, "%s", found.path)});
    return true;
}

static bool add_program(const struct planner *planner, const char *inside, const char *host)
{
    static const struct node nodes[] = {
        {NODE_FOLDER, ACCESS_LIST, "/", NULL, true, NULL},
        {NODE_PROC, ACCESS_READ, "/proc", NULL, true, NULL},
        {NODE_FOLDER, ACCESS_READ, "/etc", NULL, true, NULL},
        {NODE_FOLDER, ACCESS_READ, "/app", NULL, true, NULL},
    };

    for (size_t i = 0; i < COUNT(nodes); i++)
        plan_add_node(planner->arena, planner->plan, nodes[i]);
    list_append(planner->arena, &planner->plan->command, inside);
    return plan_host_libraries(planner) && add_file_of_host(planner, inside, host);
}

bool plan_make_proxy(struct arena *arena, const struct plan_input *input, const struct plan *plugin,
                     struct plan *plan, struct problem *problem)
{
    const struct planner planner = {arena, input, plan, problem};

    *plan = (struct plan){
        .account = *input->account,
        .shares_network = input->profile->network != NETWORK_NONE,
        .workdir = "/",
        /* Enough for the most connections that it accepts, whose stacks count even untouched. */
        .limits = {.memory = 384 << 20,
                   .tasks = 8,
                   .open_files = 1024,
                   .nice = plugin->limits.nice},
        .landlock_abi = input->landlock_abi,
    };
    plan->denies_unix_sockets = plan_exposes_abstract_sockets(plan);
    if (!add_program(&planner, PROXY_INSIDE, PROXY_PATH) || !plan_resolver(&planner))
        return false;
    /* A host need not have one. */
    add_file_of_host(&planner, "/etc/hosts", "/etc/hosts");
    return true;
}
