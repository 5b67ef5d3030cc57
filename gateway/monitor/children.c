/* Runs launchers and fetchers for the server, passes its signals on to them, and reports their
 * end. */
#include "gateway/monitor/monitor.h"
#include "lib/base/clean_start.h"
#include "lib/base/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child leaves the list when it is reaped, so its PID can never be another process's. */
struct child {
    LIST_ENTRY(child) link;
    pid_t pid;
    int control; /* -1 once the server has closed its end */
};

static LIST_HEAD(, child) children;

pid_t children_spawn(const char *const *command, const char *const *environment,
                     const int *descriptors, int count)
{
    /* A session of its own keeps Ctrl-C from ending the child while its calls are being drained. */
    return clean_start(
        &(struct clean_start){command, environment, descriptors, count, .has_own_session = true});
}

static void send_exit_code(int control, int exit_code)
{
    send(control, &(uint8_t){(uint8_t)exit_code}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void close_control(int poller, struct child *child)
{
    if (child->control < 0)
        return;
    epoll_ctl(poller, EPOLL_CTL_DEL, child->control, NULL);
    close(child->control);
    child->control = -1;
}

void children_report_refusal(const int *descriptors, const char *cause)
{
    if (fcntl(descriptors[START_ERRORS], F_SETFL, O_NONBLOCK) == 0)
        escape_write_line(descriptors[START_ERRORS], "launcher: ", cause);
    send_exit_code(descriptors[START_CONTROL], EXIT_REFUSED);
}

bool children_start(int poller, const struct program *program, const int *descriptors,
                    struct problem *problem)
{
    struct child *child = malloc(sizeof *child);
    pid_t pid = child == NULL ? -1
                              : children_spawn(program->command.items, program->environment,
                                               descriptors, START_CONTROL);
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = child};

    if (pid < 0) {
        problem_set(problem, "cannot run %s: %m; run 'switchboard doctor'",
                    program->command.items[0]);
        free(child);
        return false;
    }
    *child = (struct child){.pid = pid, .control = descriptors[START_CONTROL]};
    LIST_INSERT_HEAD(&children, child, link);
    if (epoll_ctl(poller, EPOLL_CTL_ADD, child->control, &interest) != 0)
        kill(pid, SIGTERM);
    return true;
}

void children_forward_signal(int poller, struct child *child)
{
    uint8_t signal_number = SIGTERM;
    ssize_t size = recv(child->control, &signal_number, 1, MSG_DONTWAIT);

    if (size < 0 && errno == EAGAIN)
        return;
    if (size <= 0)
        close_control(poller, child);
    kill(child->pid, signal_number == SIGKILL ? SIGKILL : SIGTERM);
}

void children_report_exit(int poller, pid_t pid, int wait_status)
{
    struct child *child = LIST_FIRST(&children);

    while (child != NULL && child->pid != pid)
        child = LIST_NEXT(child, link);
    if (child == NULL) /* An orphan: this may be a container's first process. */
        return;
    send_exit_code(child->control, WIFEXITED(wait_status)
                                       ? WEXITSTATUS(wait_status)
                                       : EXIT_SIGNAL_BASE + WTERMSIG(wait_status));
    close_control(poller, child);
    LIST_REMOVE(child, link);
    free(child);
}

void children_signal_all(int signal_number)
{
    for (struct child *child = LIST_FIRST(&children); child != NULL; child = LIST_NEXT(child, link))
        kill(child->pid, signal_number);
}

bool children_remain(void)
{
    return !LIST_EMPTY(&children);
}
