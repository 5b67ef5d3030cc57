/* confined none|server|fetcher SOCKET: confines itself as that part of the gateway does, and prints
 * the names of the attempts that still succeed. SOCKET is a Unix datagram socket of the test's. */
#include "gateway/confine.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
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

int main(int argc, char **argv)
{
    struct problem problem;

    if (argc != 3)
        return EXIT_FAILURE;
    if (strcmp(argv[1], "none") != 0 &&
        !confine(strcmp(argv[1], "server") == 0 ? CONFINE_SERVER : CONFINE_FETCHER, &problem))
        return EXIT_FAILURE;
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
