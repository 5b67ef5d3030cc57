#include "admin/admin_launch/admin_launch.h"
#include "admin/cli/command.h"
#include "admin/store/running.h"
#include "lib/base/identity.h"
#include "lib/os/accounts.h"
#include "lib/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A socket that is bound or connected to a family's loopback, or -1. */
static int open_loopback(int family, uint16_t port, bool listens)
{
    const struct sockaddr_in four = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    const struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
    const struct sockaddr *address = family == AF_INET ? (const void *)&four : (const void *)&six;
    socklen_t size = family == AF_INET ? sizeof four : sizeof six;
    int descriptor = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (descriptor < 0)
        return -1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (listens ? bind(descriptor, address, size) == 0 && listen(descriptor, SOMAXCONN) == 0
                : connect(descriptor, address, size) == 0)
        return descriptor;
    file_close(descriptor);
    return -1;
}

bool admin_launch_listen(uint16_t port, int listeners[ADMIN_LAUNCH_LISTENERS],
                         struct problem *problem)
{
    listeners[0] = open_loopback(AF_INET, port, true);
    listeners[1] = listeners[0] < 0 ? -1 : open_loopback(AF_INET6, port, true);
    /* If another program held the port on IPv6, the browser could send the authorization code to
     * it. */
    if (listeners[0] < 0 || (listeners[1] < 0 && errno == EADDRINUSE))
        return problem_set(
            problem,
            "cannot listen on port %u of the loopback: %m; free it, or have the server use another",
            port);
    return true;
}

static bool is_child_of(struct arena *arena, pid_t pid, pid_t parent)
{
    struct problem ignored;
    char *status;

    return file_read(arena, arena_format(arena, "/proc/%d/status", pid), 1 << 16, &status, NULL,
                     &ignored) &&
           strstr(status, arena_format(arena, "\nPPid:\t%d\n", parent)) != NULL;
}

static bool enter_network(const struct selection *selection, pid_t starter, struct problem *problem)
{
    struct arena arena = {0};
    struct running_jails jails;

    if (!running_find(&arena, selection, &jails, problem))
        return false;
    for (const struct running_jail *jail = jails.items; jail < jails.items + jails.count; jail++) {
        if (!is_child_of(&arena, jail->pid, starter))
            continue;

        int first = running_open(jail->first, jail->first_started);

        if (first < 0 || setns(first, CLONE_NEWNET) != 0)
            return problem_set(problem, "cannot enter the jail's network: %m");
        return identity_become(&accounts_nobody, problem);
    }
    return problem_set(problem, "a browser called, but the plugin is not running");
}

static bool relay(int browser, uint16_t port, const struct selection *selection, pid_t starter,
                  struct problem *problem)
{
    if (!enter_network(selection, starter, problem))
        return false;
    /* Changing the UID clears the parent-death signal, so it is set afterwards. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != starter)
        return true;

    int server = open_loopback(AF_INET, port, false);

    if (server < 0)
        server = open_loopback(AF_INET6, port, false);
    if (server < 0)
        return problem_set(problem,
                           "a browser called, but the plugin does not listen on port %u; give the "
                           "port that it names",
                           port);
    admin_launch_copy(browser, browser, server, NULL);
    return true;
}

void admin_launch_relay(int listener, uint16_t port, const struct selection *selection)
{
    int browser = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    pid_t starter = getpid();
    struct problem problem;

    if (browser >= 0 && fork() == 0) {
        /* The relay closes all other descriptors. Its copies would keep the listeners and the
         * session open after the parent has closed them. */
        dup2(browser, STDIN_FILENO);
        closefrom(STDERR_FILENO + 1);
        _exit(relay(STDIN_FILENO, port, selection, starter, &problem)
                  ? 0
                  : command_fail("%s", problem.text));
    }
    file_close(browser);
}
