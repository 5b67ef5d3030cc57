#include "jail/builder/builder.h"

#include "jail/builder/stage.h"
#include "lib/base/libexec.h"
#include "lib/base/strings.h"
#include "lib/policy/paths.h"
#include "lib/wire/status.h"

#include <errno.h>
#include <fcntl.h>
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

/* bwrap never closes its own stdin and stdout, so the caller would not see the plugin close
 * them. */
static void release_stdio(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
        status_die("cannot open /dev/null: %m");
}

/* Runs beside bwrap's start. If it fails, the gate opens too, but the loader finds no configuration
 * and runs nothing. */
static noreturn void release_when_ready(const struct jail *jail,
                                        const struct loader_config_header *header, int gate)
{
    struct launch *launch = jail->launch;

    if (launch->proxy != NULL)
        proxy_await(launch->proxy);
    if (launch->guard != NULL)
        guard_await(launch->guard);

    int timer = launch->has_burst ? burst_begin(launch) : -1;

    loader_config_write(jail, header);
    close(gate);
    if (timer >= 0)
        burst_end(launch, timer);
    _exit(0);
}

/* Returns the gate, a pipe for --block-fd: bwrap executes the loader only once it is closed. A jail
 * with a sidecar or a burst gets a child that keeps it open until they are ready. */
static int configure_loader(const struct jail *jail)
{
    struct launch *launch = jail->launch;
    struct loader_config_header header = loader_config_begin(jail);
    bool needs_child =
        launch != NULL && (launch->proxy != NULL || launch->guard != NULL || launch->has_burst);
    int gate[2];
    pid_t child = -1;

    release_stdio();
    if (pipe2(gate, O_CLOEXEC) != 0)
        status_die("cannot start the jail: %m; check the limit on open files");
    if (launch != NULL && launch->plan.hiding_count > 0)
        header.liveness_pipes[SIDECAR_MASK_WATCHER] =
            loader_config_pass_on(mask_watcher_start(launch, gate[1]));
    if (needs_child && (child = fork()) < 0)
        status_die("cannot start the jail: %m; check the limits on processes and files");
    if (child == 0)
        release_when_ready(jail, &header, gate[1]);
    if (!needs_child)
        loader_config_write(jail, &header);
    return gate[0];
}

/* Has the kernel lay out a place for each of a library's variables, which the loader fills in. No
 * value passes through bwrap, whose arguments others can read. */
static void reserve_variables(struct arena *arena, const struct plan *plan, struct list *words)
{
    for (size_t i = 0; i < MIN(plan->variable_count, MOST_RESERVED); i++) {
        list_append(arena, words, "--setenv");
        list_append(arena, words, arena_format(arena, "_%zu", i));
        list_append(arena, words, "");
    }
}

static noreturn void execute_bwrap(const struct jail *jail, int gate)
{
    bool is_library = jail->plan->command.count == 0;
    int loader = open(is_library ? LOADER_PATH : STATIC_LOADER_PATH, O_PATH | O_CLOEXEC);
    struct arena arena = {0};

    /* clang-format off */
    const char *const options[] = {
        "bwrap",
        "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup",
        "--disable-userns",
        "--hostname", PLAN_HOST_NAME,
        "--die-with-parent",
        "--as-pid-1",                  /* so that no process in the jail is unfiltered */
        "--dev-bind", STAGE_PATH, "/", /* each mount keeps the flags that the stage gave it */
        "--proc", "/proc",
        "--chdir", "/",
        "--block-fd", arena_format(&arena, "%d", loader_config_pass_on(gate)),
        NULL,
    };
    /* clang-format on */
    struct list words = strings_list(&arena, options);
    char *const no_environment[] = {NULL};

    if (!jail->keeps_network)
        list_append(&arena, &words, "--unshare-net");
    if (is_library)
        reserve_variables(&arena, jail->plan, &words);
    list_append(&arena, &words, "--");
    /* By descriptor, the loader needs no place in the jail. */
    list_append(&arena, &words,
                arena_format(&arena, "/proc/self/fd/%d", loader_config_pass_on(loader)));
    list_append(&arena, &words, jail->name);
    execve(BWRAP_PATH, (char *const *)words.items, no_environment);
    status_die("cannot execute " BWRAP_PATH ": %m; install the package bubblewrap");
}

void bwrap_enter(const struct jail *jail)
{
    stage_build(jail->plan, jail->launch == NULL ? NULL : jail->launch->handoff.slots);
    if (jail->launch != NULL) {
        launch_release_version_lock(jail->launch);
        launch_await_admission(jail->launch);
        if (jail->plan->limited_folders.count > 0)
            disk_watcher_start(jail->launch);
    }
    execute_bwrap(jail, configure_loader(jail));
}
