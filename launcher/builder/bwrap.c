#include "launcher/builder/builder.h"

#include "base/buffer.h"
#include "base/libexec.h"
#include "launcher/builder/stage.h"
#include "policy/paths.h"
#include "wire/status.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MOST_RESERVED = 2800 /* each takes three of the 9,000 arguments that bwrap reads */
};

void bwrap_check_programs(void)
{
    static const char *const programs[] = {BWRAP_PATH, LOADER_PATH, STATIC_LOADER_PATH};
    struct trusted_path found;
    struct problem problem;

    for (size_t i = 0; i < COUNT(programs); i++) {
        if (trust_resolve(programs[i], TRUST_ROOT_ONLY, &found, &problem))
            continue;
        if (problem.error_number == ENOENT)
            status_die("%s is missing; %s", programs[i],
                       i == 0 ? "install the package bubblewrap" : "install MCP Switchboard again");
        status_fail(&problem);
    }
}

/* A copy that survives exec, clear of the numbers that the plugin's descriptors will take. */
static int pass_on(int descriptor)
{
    int copy = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD, ORDERS_MAX_DESCRIPTORS);

    if (copy < 0)
        status_die("cannot pass a descriptor into the jail: %m");
    return copy;
}

static bool needs_rule(const struct node *node)
{
    /* The rule of /dev covers the devices. */
    return node->access != ACCESS_INHERITED &&
           (node->access != ACCESS_DEVICE || node->kind == NODE_FOLDER);
}

static struct orders_header make_header(const struct jail *jail)
{
    const struct plan *plan = jail->plan;
    bool has_exact_pids_limit =
        jail->launch != NULL && cgroup_limits_hold_tasks_exactly(jail->launch);
    struct orders_header header = {
        .version = VERSION,
        .descriptor_count = jail->descriptor_count,
        .open_files = plan->limits.open_files,
        .tasks = has_exact_pids_limit ? LIMIT_NONE : plan->limits.tasks,
        .data_size = plan->has_cgroup || plan->is_memory_watched ? LIMIT_NONE : plan->limits.memory,
        .nice = (int)plan->limits.nice,
        .landlock_abi = plan->landlock_abi,
        .takes_terminal = jail->launch != NULL && jail->launch->takes_terminal,
        .shares_network = plan->shares_network,
        .denies_unix_sockets = plan->denies_unix_sockets,
        .word_count = plan->command.count,
    };

    audit_prefix(jail->launch == NULL ? &(struct request){0}
                                      : &jail->launch->handoff.subject.request,
                 header.line_prefix);
    for (size_t i = 0; i < jail->descriptor_count; i++)
        header.descriptors[i] = pass_on(jail->descriptors[i]);
    for (size_t i = 0; jail->lifelines != NULL && i < COMPANION_COUNT; i++)
        if (jail->lifelines[i] != 0)
            header.lifelines[i] = pass_on(jail->lifelines[i]);
    for (size_t i = 0; i < plan->node_count; i++)
        header.rule_count += needs_rule(&plan->nodes[i]);
    for (size_t i = 0; i < plan->variable_count; i++)
        header.variable_count += plan->variables[i].value != NULL;
    return header;
}

static void write_orders(const struct jail *jail, const struct orders_header *header)
{
    const struct plan *plan = jail->plan;
    FILE *file = fdopen(ORDERS_DESCRIPTOR, "w");

    if (file == NULL)
        status_die("cannot write the loader's orders: %m");
    fwrite(header, sizeof *header, 1, file);
    for (size_t i = 0; i < plan->node_count; i++)
        if (needs_rule(&plan->nodes[i]))
            fwrite(&plan->nodes[i].access, sizeof(enum node_access), 1, file);
    fprintf(file, "%s%c%s%c%s%c", jail->name, 0, plan->workdir, 0, plan->sha256 ? plan->sha256 : "",
            0);
    for (size_t i = 0; i < plan->node_count; i++)
        if (needs_rule(&plan->nodes[i]))
            fprintf(file, "%s%c", plan->nodes[i].inside, 0);
    for (size_t i = 0; i < plan->variable_count; i++)
        if (plan->variables[i].value != NULL)
            fprintf(file, "%s=%s%c", plan->variables[i].name, plan->variables[i].value, 0);
    for (size_t i = 0; i < plan->command.count; i++)
        fprintf(file, "%s%c", plan->command.items[i], 0);
    if (fflush(file) != 0 || ferror(file))
        status_die("cannot write the loader's orders: %m");
}

/* bwrap keeps its own stdin and stdout open for good, which would hide their end from the caller.
 */
static void let_go_of_stdio(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
        status_die("cannot open /dev/null: %m");
}

/* Has the kernel lay out a place for each of a library's variables, which the loader fills in. No
 * value passes through bwrap, whose arguments others can read. */
static bool reserve_variables(int arguments, const struct orders_header *header)
{
    struct buffer words = {0};

    for (size_t i = 0; header->word_count == 0 && i < MIN(header->variable_count, MOST_RESERVED);
         i++)
        buffer_add_format(&words, "--setenv%c_%zu%c%c", 0, i, 0, 0);
    return !words.has_failed && (words.length == 0 || write(arguments, words.bytes, words.length) ==
                                                          (ssize_t)words.length);
}

/* Runs beside bwrap's own start, which takes as long. bwrap waits for these last arguments, and
 * without them has no root and no way to the loader. It then makes its mounts and waits for the
 * gate to close. Without its orders, the loader runs nothing. */
static noreturn void stage_and_release(const struct jail *jail, const struct orders_header *header,
                                       int arguments, int gate)
{
    /* Each mount keeps the flags that the stage gave it. */
    static const char root[] = "--dev-bind\0" STAGE_PATH "\0/\0--proc\0/proc";

    stage_build(jail->plan, jail->launch == NULL ? NULL : jail->launch->handoff.slots);
    if (jail->launch != NULL)
        launch_settle(jail->launch);
    if (jail->awaits_supervisor)
        caller_await_supervisor();
    if (!reserve_variables(arguments, header) || write(arguments, root, sizeof root) != sizeof root)
        status_die("cannot hand bwrap the jail's root: %m");
    close(arguments);
    if (jail->launch != NULL && jail->launch->proxy != NULL)
        proxy_await(jail->launch->proxy);
    if (jail->launch != NULL && jail->launch->guard != NULL)
        guard_await(jail->launch->guard);

    int timer = jail->launch != NULL && jail->launch->has_burst ? burst_begin(jail->launch) : -1;

    write_orders(jail, header);
    close(gate);
    if (timer >= 0)
        burst_end(jail->launch, timer);
    _exit(0);
}

/* bwrap's ends of the two pipes. */
struct stage_pipes {
    int arguments;
    int gate;
};

static struct stage_pipes fork_stage(const struct jail *jail)
{
    const struct orders_header header = make_header(jail);
    int orders = memfd_create("orders", MFD_CLOEXEC);
    int arguments[2];
    int gate[2];
    pid_t child = -1;

    let_go_of_stdio();
    if (orders < 0 || dup2(orders, ORDERS_DESCRIPTOR) < 0 || pipe2(arguments, O_CLOEXEC) != 0 ||
        pipe2(gate, O_CLOEXEC) != 0 || (child = fork()) < 0)
        status_die("cannot start to build the jail: %m; check the limits on processes and files");
    if (child == 0)
        stage_and_release(jail, &header, arguments[1], gate[1]);
    return (struct stage_pipes){arguments[0], gate[0]};
}

void bwrap_enter(const struct jail *jail)
{
    const char *loader = jail->plan->command.count > 0 ? STATIC_LOADER_PATH : LOADER_PATH;
    const struct stage_pipes pipes = fork_stage(jail);
    char arguments[16];
    char gate[16];
    char loader_inside[32];

    snprintf(arguments, sizeof arguments, "%d", pass_on(pipes.arguments));
    snprintf(gate, sizeof gate, "%d", pass_on(pipes.gate));
    /* By descriptor, the loader needs no place in the jail. */
    snprintf(loader_inside, sizeof loader_inside, "/proc/self/fd/%d",
             pass_on(open(loader, O_PATH | O_CLOEXEC)));

    /* clang-format off */
    const char *const argv[] = {
        "bwrap",
        "--unshare-all", jail->keeps_network ? "--share-net" : "--unshare-net",
        "--unshare-user", "--unshare-cgroup", /* --unshare-all only tries these two */
        "--disable-userns",
        "--hostname", PLAN_HOST_NAME,
        "--die-with-parent",
        "--as-pid-1",                         /* so that no process in the jail is unfiltered */
        "--args", arguments,
        "--block-fd", gate,
        "--chdir", "/",
        "--", loader_inside, jail->name,
        NULL,
    };
    /* clang-format on */
    char *const no_environment[] = {NULL};

    execve(BWRAP_PATH, (char *const *)argv, no_environment);
    status_die("cannot execute " BWRAP_PATH ": %m; install the package bubblewrap");
}
