#include "lib/plan/cgroup.h"

#include "lib/plan/parts.h"

#include <sys/sysinfo.h>

/* A kernel that does not account swap lets a jail swap past its memory limit. */
static bool may_swap(void)
{
    struct sysinfo host;

    return sysinfo(&host) != 0 || host.totalswap > 0;
}

static const char *list_unenforced(const struct planner *planner)
{
    const struct limits *limits = &planner->plan->limits;
    const struct controllers *controllers = &planner->input->controllers;
    const struct {
        const char *name;
        uint64_t limit;
        bool is_enforced;
    } rows[] = {
        {"memory", limits->memory, controllers->memory},
        {"cpu", limits->cpu_millicores, controllers->cpu},
        {"tasks", limits->tasks, controllers->pids},
        {"io_read", limits->io_read, controllers->io},
        {"io_write", limits->io_write, controllers->io},
        {"swap", limits->memory, controllers->swap || !may_swap()},
    };
    const char *names = NULL;

    for (size_t i = 0; i < COUNT(rows); i++) {
        if (rows[i].limit == LIMIT_NONE || rows[i].is_enforced)
            continue;
        names = names == NULL ? rows[i].name
                              : arena_format(planner->arena, "%s, %s", names, rows[i].name);
    }
    return names;
}

bool plan_cgroup(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const char *unenforced = list_unenforced(planner);

    plan->has_cgroup = planner->input->controllers.memory;
    /* An rlimit counts what is only reserved, which runtimes do by the gigabyte. */
    plan->is_memory_watched = !plan->has_cgroup && plan->limits.memory != LIMIT_NONE &&
                              planner->input->manifest->command.count > 0;
    plan->enforces_every_limit = unenforced == NULL;
    if (plan->limits.cgroup_required && (unenforced != NULL || !plan->has_cgroup))
        return problem_set(planner->problem,
                           "'cgroup = required', but this host offers no cgroup v2 for %s; boot "
                           "with cgroup v2 and those controllers, or set 'cgroup = auto'",
                           unenforced == NULL ? "jails" : unenforced);
    if (unenforced != NULL)
        list_append(planner->arena, &plan->caveats,
                    arena_format(planner->arena,
                                 "not enforced by a cgroup, since this host offers none for them: "
                                 "%s. " PLAN_WITHOUT_CGROUP,
                                 unenforced));
    return true;
}
