/* This process stays beside the `trial` or `admin-launch` program, to pass signals on and to trace
 * it. */
#include "admin/author/trial.h"

#include "admin/author/trace.h"
#include "admin/author/trial_setup.h"
#include "admin/cli/command.h"
#include "lib/os/tree.h"
#include "lib/plan/plan.h"
#include "lib/wire/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const int passed_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT};

static volatile sig_atomic_t signal_target;
static volatile sig_atomic_t caller;

static void pass_signal_on(int signal_number)
{
    int saved = errno; /* NOLINT(bugprone-signal-handler): POSIX asks handlers to keep errno */
    if (signal_target > 0)
        kill(signal_target, signal_number);
    errno = saved;
}

/* The parent-death signal also comes when only one of the caller's threads has ended. */
static void end_if_orphaned(int signal_number)
{
    (void)signal_number;
    if (getppid() != caller)
        pass_signal_on(SIGTERM);
}

static void mask_passed_signals(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(passed_signals); i++)
        sigaddset(&signals, passed_signals[i]);
    sigprocmask(how, &signals, NULL);
}

static void pass_signals_to(pid_t child)
{
    signal_target = child;
    for (size_t i = 0; i < COUNT(passed_signals); i++)
        signal(passed_signals[i], pass_signal_on);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGUSR1, end_if_orphaned);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    end_if_orphaned(SIGUSR1);
    mask_passed_signals(SIG_UNBLOCK);
}

static int exit_code_of(int status)
{
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static int refuse(const struct problem *problem)
{
    command_fail("%s", problem->text);
    return problem->exit_code;
}

static bool leave_root(const struct trial_setup *setup, struct problem *problem)
{
    return geteuid() != 0 || identity_become(&setup->user, problem);
}

/* Waits for a byte on the pipe before it executes the launcher, so that the tracer can attach
 * first. */
__attribute__((noreturn)) static void become_launcher(const struct trial *trial,
                                                      const struct trial_setup *setup, int gate)
{
    const char *const none[] = {NULL};
    const char *const *environment = setup->environment.count ? setup->environment.items : none;
    const char *const *command = setup->command.items;
    struct problem problem;
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(EXIT_REFUSED);
    mask_passed_signals(SIG_UNBLOCK);
    if (trial->plugin || leave_root(setup, &problem)) {
        execve(command[0], (char *const *)command, (char *const *)environment);
        problem_set(&problem, "cannot run %s: %m; install MCP Switchboard again", command[0]);
    }
    _exit(refuse(&problem));
}

/* Where ptrace is not allowed, a trial goes without backtraces. */
static bool attach(const struct trial *trial, pid_t child, bool *is_traced, struct problem *problem)
{
    *is_traced = (trial->traces || !trial->skips_backtrace) && trace_attach(child);
    return *is_traced || !trial->traces ||
           problem_set(problem, "cannot trace: %m; leave out --trace, or run this where ptrace is "
                                "allowed (see the sysctl kernel.yama.ptrace_scope)");
}

/* A tracer reads the plugin's memory and files, so it gives up root before the plugin starts. */
static bool start(const struct trial *trial, const struct trial_setup *setup, pid_t *child,
                  bool *is_traced, struct problem *problem)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return problem_set(problem, "cannot make a pipe: %m; close some files");
    *child = fork();
    if (*child == 0) {
        close(gate[1]);
        become_launcher(trial, setup, gate[0]);
    }
    bool is_started = *child > 0
                          ? attach(trial, *child, is_traced, problem) && leave_root(setup, problem)
                          : problem_set(problem, "cannot start a process: %m; end some others");
    if (is_started && write(gate[1], "", 1) != 1)
        is_started = problem_set(problem, "cannot start the launch: %m; try again");
    close(gate[0]);
    close(gate[1]);
    return is_started;
}

/* Finds the seccomp filter that the jail will get. The plan chooses it first, so any later error is
 * ignored here; the launch reports it. */
static const struct sock_fprog *find_filter(struct arena *arena, const struct trial *trial,
                                            const struct trial_setup *setup)
{
    const struct plan_input input = {.profile = &setup->profile,
                                     .manifest = &setup->manifest,
                                     .account = &setup->user,
                                     .landlock_abi = plan_landlock_abi(),
                                     .trusts_any_owner = true,
                                     .is_uninstalled = !trial->plugin};
    struct plan plan;
    struct problem ignored;
    plan_make(arena, &input, &plan, &ignored);
    return filter_program(plan.denies_unix_sockets);
}

static int wait_for(pid_t child, const struct trace_options *options)
{
    int status;
    pass_signals_to(child);
    bool has_ended = options ? trace_follow(child, options, &status)
                             : TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child;
    signal_target = 0;
    return has_ended ? exit_code_of(status) : EXIT_REFUSED;
}

static int launch_and_watch(struct arena *arena, const struct trial *trial,
                            const struct trial_setup *setup)
{
    const struct trace_options options = {
        .filter = trial->traces ? find_filter(arena, trial, setup) : NULL,
        .gives_backtraces = !trial->skips_backtrace,
        .lists_every_file = trial->is_verbose,
    };
    struct problem problem;
    pid_t child = -1;
    bool is_traced = false;
    if (!start(trial, setup, &child, &is_traced, &problem))
        return refuse(&problem);
    return wait_for(child, is_traced ? &options : NULL);
}

/* Root stays behind, to remove its copies afterwards. */
static int launch_in_child(struct arena *arena, const struct trial *trial,
                           const struct trial_setup *setup)
{
    pid_t self = getpid();
    pid_t child = fork();
    if (child == 0) {
        caller = self;
        _exit(launch_and_watch(arena, trial, setup));
    }
    if (child > 0)
        return wait_for(child, NULL);
    command_fail("cannot start a process: %m; end some others");
    return EXIT_REFUSED;
}

void trial_remove_afterwards(const char *folder)
{
    struct problem problem;
    int code = EXIT_REFUSED;
    caller = getppid();
    signal(SIGCHLD, SIG_DFL);
    mask_passed_signals(SIG_BLOCK);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        mask_passed_signals(SIG_UNBLOCK);
        return;
    }
    if (child > 0)
        code = wait_for(child, NULL);
    else
        command_fail("cannot start a process: %m; end some others");
    if (!tree_remove(folder, &problem))
        command_fail("%s", problem.text);
    _exit(code);
}

int trial_run(struct arena *arena, const struct trial *trial)
{
    struct trial_setup setup;
    struct problem problem;
    int code;
    caller = getppid();
    signal(SIGCHLD, SIG_DFL);
    mask_passed_signals(SIG_BLOCK);
    if (!trial_setup_make(arena, trial, &setup, &problem))
        code = refuse(&problem);
    else if (geteuid() == 0)
        code = launch_in_child(arena, trial, &setup);
    else
        code = launch_and_watch(arena, trial, &setup);
    if (setup.copies)
        tree_remove(setup.copies, &problem);
    return code;
}
