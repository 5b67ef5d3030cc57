/* confined none|KIND [SOCKET]: confines itself as that kind of helper does, and
 * prints the names of the attempts that still succeed. SOCKET is a Unix datagram socket of the
 * test's.
 *
 * Without SOCKET it makes its sockets first and then sends to them. The filter lets those calls
 * through, so only Landlock can stop them. It also tries to empty the file `kept` in its folder. */
#include "lib/os/confine.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static void report(const char *attempt, bool succeeded)
{
    if (succeeded)
        dprintf(STDOUT_FILENO, "%s\n", attempt);
}

static bool can_send_datagram(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int ends[2];

    strlcpy(address.sun_path, path, sizeof address.sun_path);
    return socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 &&
           sendto(ends[0], "", 1, 0, (struct sockaddr *)&address, sizeof address) == 1;
}

/* The pair leads nowhere: this only asks whether the filter lets the flag by. */
static bool can_send_with_fast_open(void)
{
    int ends[2];

    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
           (send(ends[0], "", 0, MSG_FASTOPEN) == 0 ||
            sendmsg(ends[0], &(struct msghdr){0}, MSG_FASTOPEN) == 0);
}

static bool can_fork(void)
{
    pid_t child = fork();

    if (child == 0)
        _exit(EXIT_SUCCESS);
    return child > 0;
}

static void confine_as(const char *part)
{
    static const char *const names[] = {
        [CONFINE_SERVER] = "server",           [CONFINE_FETCHER] = "fetcher",
        [CONFINE_PARSER] = "parser",           [CONFINE_UNWINDER] = "unwinder",
        [CONFINE_INTERPRETER] = "interpreter", [CONFINE_READER] = "reader",
    };
    struct problem problem;

    for (enum confinement kind = 0; kind < COUNT(names); kind++)
        if (strcmp(part, names[kind]) == 0 && !confine(kind, &problem))
            exit(EXIT_FAILURE);
}

struct route {
    int sender;
    struct sockaddr_storage receiver;
    socklen_t size;
};

/* A bound datagram socket of this process's own, and another from which to send to it. */
static struct route open_route(const void *address, socklen_t size)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    int receiver = socket(family, SOCK_DGRAM, 0);
    struct route route = {.sender = socket(family, SOCK_DGRAM, 0), .size = sizeof route.receiver};

    if (bind(receiver, address, size) != 0 ||
        getsockname(receiver, (struct sockaddr *)&route.receiver, &route.size) != 0)
        exit(EXIT_FAILURE);
    return route;
}

static bool can_send(const struct route *route)
{
    return sendto(route->sender, "", 1, 0, (const struct sockaddr *)&route->receiver,
                  route->size) == 1;
}

/* O_ACCMODE asks for neither reading nor writing, which is all that an older Landlock checks. */
static bool can_truncate(const char *path)
{
    struct open_how how = {.flags = O_ACCMODE | O_TRUNC};

    return open(path, (int)how.flags) >= 0 ||
           syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how) >= 0;
}

static int try_inherited_sockets(const char *part)
{
    const struct sockaddr_un file = {AF_UNIX, "socket"};
    const struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    /* Given only a family, the kernel chooses an abstract name. */
    const struct route abstract = open_route(&file, sizeof file.sun_family);
    const struct route named = open_route(&file, sizeof file);
    const struct route udp = open_route(&loopback, sizeof loopback);

    confine_as(part);
    report("abstract", can_send(&abstract));
    report("named", can_send(&named));
    report("udp", can_send(&udp));
    report("truncate", can_truncate("kept"));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return try_inherited_sockets(argv[1]);
    if (argc != 3)
        return EXIT_FAILURE;
    confine_as(argv[1]);
    report("certificates", open("/etc/ssl/certs/ca-certificates.crt", O_RDONLY) >= 0);
    report("policy", open("/etc/mcp-switchboard/profiles/local.ini", O_RDONLY) >= 0);
    report("write", open("/tmp", O_WRONLY | O_TMPFILE, 0600) >= 0);
    report("socket", socket(AF_INET, SOCK_STREAM, 0) >= 0);
    report("datagram", can_send_datagram(argv[2]));
    report("fastopen", can_send_with_fast_open());
    report("owner", fcntl(STDOUT_FILENO, F_SETOWN, getpid()) == 0 ||
                        fcntl(STDOUT_FILENO, F_SETFL, O_ASYNC) == 0);
    report("signal", kill(getpid(), 0) == 0);
    report("fork", can_fork());
    report("code", mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    execl("/bin/echo", "echo", "run", NULL);
    return EXIT_SUCCESS;
}
