/* A companion is a child of this process, which is the first of the launch's pid namespace: when
 * the plugin's jail ends, so does the companion. Its lifeline ties them the other way. */
#include "launcher/builder/builder.h"

#include "wire/status.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct companion_child companion_fork(struct launch *launch, enum companion companion)
{
    int lifeline[2];
    int status[2];
    pid_t child = -1;

    if (pipe2(lifeline, O_CLOEXEC) != 0 || pipe2(status, O_CLOEXEC) != 0 || (child = fork()) < 0)
        status_die("cannot start the %s: %m; check the host's limits on processes and files",
                   orders_companion_name(companion));
    if (child == 0) {
        /* In a session of its own, it still serves while the plugin handles SIGTERM. */
        if (setsid() < 0 || unshare(CLONE_NEWNS) != 0)
            status_die("cannot make the %s's namespaces: %m; run 'switchboard doctor'",
                       orders_companion_name(companion));
        caller_await_supervisor();
        if (dup2(status[1], STDERR_FILENO) < 0)
            status_die("cannot start the %s: %m", orders_companion_name(companion));
        return (struct companion_child){companion, true, lifeline[1], -1};
    }
    close(lifeline[1]);
    close(status[1]);
    launch->lifelines[companion] = lifeline[0];
    return (struct companion_child){companion, false, lifeline[0], status[0]};
}

/* Finds the cause among the child's status lines: a failure, or anything that bwrap said. */
void companion_explain_failure(const struct companion_child *child)
{
    const char *cause = "it ended at once";
    char line[sizeof(struct problem)];
    FILE *lines = fdopen(child->status, "r");

    while (lines != NULL && fgets(line, sizeof line, lines) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        if (line[0] != STATUS_MARK || line[1] == STATUS_FAILURE) {
            cause = line[0] == STATUS_MARK ? strchrnul(line, ' ') : line;
            break;
        }
    }
    status_die("the %s did not start: %s; run 'switchboard doctor'",
               orders_companion_name(child->companion), cause + (*cause == ' '));
}
