#include "loader/loader.h"

#include "wire/status.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Numbered below SIGCHLD, so it is taken first when both are pending. */
#define ENTRY_SIGNAL SIGALRM

static sigset_t awaited_signals(void)
{
    static const int numbers[] = {SIGCHLD, ENTRY_SIGNAL, SIGTERM, SIGINT,
                                  SIGHUP,  SIGQUIT,      SIGUSR1, SIGUSR2};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

pid_t init_fork(void)
{
    const sigset_t awaited = awaited_signals();
    sigset_t none;

    if (sigprocmask(SIG_BLOCK, &awaited, NULL) != 0)
        status_die("cannot block signals: %m");
    status_send(STATUS_CONFINED, 0, "");

    pid_t child = fork();

    sigemptyset(&none);
    if (child < 0 || (child == 0 && (setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) != 0)))
        status_die("cannot start the plugin's process: %m; raise 'tasks' or 'memory' in [limits]");
    return child;
}

void init_report_entry(void)
{
    kill(1, ENTRY_SIGNAL);
}

static void reap(pid_t plugin)
{
    int status;

    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        if (child != plugin)
            continue;
        if (WIFSIGNALED(status))
            status_send(STATUS_KILLED, (uint64_t)WTERMSIG(status), "");
        else
            status_send(STATUS_EXITED, (uint64_t)WEXITSTATUS(status), "");
        _exit(0);
    }
}

void init_serve(pid_t plugin)
{
    const sigset_t awaited = awaited_signals();
    bool has_entered = false;

    /* The caller sees the end of the plugin's output only when no one else holds it. */
    close_range(STDERR_FILENO + 1, ~0U, 0);
    for (;;) {
        int number = sigwaitinfo(&awaited, NULL);

        if (number == SIGCHLD) {
            reap(plugin);
        } else if (number == ENTRY_SIGNAL) {
            if (!has_entered)
                status_send(STATUS_ENTERED, 0, "");
            has_entered = true;
        } else if (number > 0 && kill(-plugin, number) != 0) {
            kill(plugin, number); /* it has not made its session yet */
        }
    }
}
