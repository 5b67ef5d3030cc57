/* This process stays beside the `trial` program: to pass signals on, to trace it, and to remove
 * its files. */
#include "admin/author/trial.h"

#include "admin/author/trace.h"
#include "admin/author/trial_files.h"
#include "admin/cli/command.h"
#include "base/libexec.h"
#include "plan/plan.h"
#include "policy/paths.h"
#include "wire/filter.h"

#include <errno.h>
#include <fcntl.h>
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

/* A path by which the next program can open the file. */
static const char *handed_down(struct arena *arena, int descriptor)
{
    fcntl(descriptor, F_SETFD, 0);
    return arena_format(arena, "/proc/self/fd/%d", descriptor);
}

/* Waits at the gate, so that a tracer misses nothing. */
__attribute__((noreturn)) static void become_trial(const struct trial *trial,
                                                   const struct trial_files *files,
                                                   const struct account *user, int gate)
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
    struct problem problem;
    if (geteuid() != 0 || identity_become(user, &problem)) {
        execve(TRIAL_PATH, (char *const *)command, (char *const *)environment);
        problem_set(&problem, "cannot run " TRIAL_PATH ": %m; install MCP Switchboard again");
    }
    command_fail("%s", problem.text);
    _exit(EXIT_REFUSED);
}

static bool start(const struct trial *trial, const struct trial_files *files,
                  const struct account *user, pid_t *child, struct problem *problem)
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

static bool make_plan(struct arena *arena, const struct trial_files *files,
                      const struct account *user, struct plan *plan, struct problem *problem)
{
    struct profile profile;
    struct manifest manifest;
    const struct plan_input input = {.profile = &profile,
                                     .manifest = &manifest,
                                     .account = user,
                                     .landlock_abi = plan_landlock_abi(),
                                     .trusts_any_owner = true,
                                     .is_uninstalled = true};
    return profile_read(arena, files->profile, "the trial's profile", "trial", &profile, problem) &&
           manifest_read(arena, files->manifest, "the trial's manifest", "trial", &manifest,
                         problem) &&
           plan_make(arena, &input, plan, problem);
}

static int wait_for(const struct trial *trial, const struct plan *plan, pid_t child)
{
    int status;
    pass_signals_to(child);
    bool has_ended = trial->traces
                         ? trace_follow(child, filter_program(plan->denies_unix_sockets), &status)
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

static bool find_user(struct account *user)
{
    const struct passwd *entry = geteuid() == 0 ? getpwnam(ROOT_STAND_IN) : getpwuid(geteuid());
    if (!entry)
        return false;
    *user = (struct account){.uid = entry->pw_uid, .gid = entry->pw_gid};
    snprintf(user->name, sizeof user->name, "%s", entry->pw_name);
    return true;
}

int trial_run(struct arena *arena, const struct trial *trial)
{
    struct account user;
    if (!find_user(&user)) {
        command_fail("found no account to run the plugin as; run this as an ordinary user");
        return EXIT_REFUSED;
    }
    struct trial_files files;
    struct plan plan = {0};
    struct problem problem;
    pid_t child = -1;
    caller = getppid();
    signal(SIGCHLD, SIG_DFL);
    mask_passed_signals(SIG_BLOCK);
    bool is_ready = trial_files_make(arena, trial, user.name, &files, &problem) &&
                    (!trial->traces || make_plan(arena, &files, &user, &plan, &problem));
    if (is_ready)
        announce(trial);
    bool is_started = is_ready && start(trial, &files, &user, &child, &problem);
    int code = is_started ? wait_for(trial, &plan, child) : problem.exit_code;
    trial_files_remove(&files);
    if (!is_started)
        command_fail("%s", problem.text);
    return code;
}
