/* This process stays beside the `trial` program: to pass signals on, to trace it, and to remove
 * its files. */
#include "admin/author/trial.h"

#include "admin/author/trace.h"
#include "admin/author/trial_files.h"
#include "admin/cli/command.h"
#include "plan/plan.h"
#include "policy/paths.h"
#include "wire/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROOT_STAND_IN "nobody"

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

static bool leave_root(const struct passwd *user)
{
    if (geteuid() != 0)
        return true;
    return setgroups(0, NULL) == 0 && setresgid(user->pw_gid, user->pw_gid, user->pw_gid) == 0 &&
           setresuid(user->pw_uid, user->pw_uid, user->pw_uid) == 0 && setuid(0) != 0;
}

/* A path by which the next program can open the file. */
static const char *handed_down(struct arena *arena, int descriptor)
{
    fcntl(descriptor, F_SETFD, 0);
    return arena_format(arena, "/proc/self/fd/%d", descriptor);
}

/* Waits at the gate, so that a tracer misses nothing. */
__attribute__((noreturn)) static void become_trial(const struct trial *trial,
                                                   const struct trial_files *files,
                                                   const struct passwd *user, int gate)
{
    struct arena arena = {0};
    const char *const command[] = {TRIAL_PATH, handed_down(&arena, files->profile),
                                   handed_down(&arena, files->manifest),
                                   trial->is_verbose ? "--verbose" : NULL, NULL};
    const char *const none[] = {NULL};
    const char *const *environment = files->passed.count ? files->passed.items : none;
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(EXIT_REFUSED);
    mask_passed_signals(SIG_UNBLOCK);
    if (leave_root(user)) {
        execve(TRIAL_PATH, (char *const *)command, (char *const *)environment);
        command_fail("cannot run " TRIAL_PATH ": %m; install MCP Switchboard again");
    } else {
        command_fail("cannot become %s: %m; run this as an ordinary user", user->pw_name);
    }
    _exit(EXIT_REFUSED);
}

static bool start(const struct trial *trial, const struct trial_files *files,
                  const struct passwd *user, pid_t *child, struct problem *problem)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return problem_set(problem, "cannot make a pipe: %m; close some files");
    *child = fork();
    if (*child == 0) {
        close(gate[1]);
        become_trial(trial, files, user, gate[0]);
    }
    bool is_started;
    if (*child > 0 && trial->traces && !trace_attach(*child))
        is_started = problem_set(problem, "cannot trace: %m; allow ptrace (the sysctl "
                                          "kernel.yama.ptrace_scope), or leave out --trace");
    else
        is_started = (*child > 0 && write(gate[1], "", 1) == 1) ||
                     problem_set(problem, "cannot start a process: %m; end some others");
    close(gate[0]);
    close(gate[1]);
    return is_started;
}

static const struct sock_fprog *filter_of(const struct trial *trial)
{
    return filter_program(trial->uses_network && plan_landlock_abi() < LANDLOCK_WITH_SCOPES);
}

static int wait_for(const struct trial *trial, pid_t child)
{
    int status;
    pass_signals_to(child);
    bool has_ended = trial->traces ? trace_follow(child, filter_of(trial), &status)
                                   : TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child;
    signal_target = 0;
    if (!has_ended)
        return EXIT_REFUSED;
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static void announce(const struct trial *trial)
{
    if (geteuid() == 0)
        fputs("switchboard: the plugin runs as " ROOT_STAND_IN ", not as root\n", stderr);
    if (trial->uses_network)
        fputs("switchboard: the plugin uses your own network: no profile's firewall applies, so it "
              "can reach whatever you can\n",
              stderr);
}

int trial_run(struct arena *arena, const struct trial *trial)
{
    const struct passwd *user = geteuid() == 0 ? getpwnam(ROOT_STAND_IN) : getpwuid(geteuid());
    if (!user) {
        command_fail("found no account to run the plugin as; run this as an ordinary user");
        return EXIT_REFUSED;
    }
    struct trial_files files;
    struct problem problem;
    pid_t child = -1;
    caller = getppid();
    signal(SIGCHLD, SIG_DFL);
    mask_passed_signals(SIG_BLOCK);
    bool is_ready = trial_files_make(arena, trial, user->pw_name, &files, &problem);
    if (is_ready)
        announce(trial);
    bool is_started = is_ready && start(trial, &files, user, &child, &problem);
    int code = is_started ? wait_for(trial, child) : problem.exit_code;
    trial_files_remove(&files);
    if (!is_started)
        command_fail("%s", problem.text);
    return code;
}
