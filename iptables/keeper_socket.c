#include "iptables/keeper_socket.h"

#include "lib/policy/runtime.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

struct sockaddr_un keeper_socket_address(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct arena arena = {0};

    snprintf(address.sun_path, sizeof address.sun_path, "%s", runtime_path(&arena, name));
    arena_free(&arena);
    return address;
}

int keeper_socket_connect(const char *name, int timeout_ms)
{
    const struct sockaddr_un address = keeper_socket_address(name);
    const struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000L};
    int keeper = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (keeper < 0)
        return -1;
    if (setsockopt(keeper, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
        setsockopt(keeper, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        connect(keeper, (const struct sockaddr *)&address, sizeof address) == 0)
        return keeper;

    int error = errno;

    close(keeper);
    errno = error;
    return -1;
}
