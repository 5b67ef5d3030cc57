#include "gateway/journal.h"
#include "gateway/monitor/monitor.h"
#include "lib/policy/gateway.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static const char *path_of(const struct gateway_address *address)
{
    return ((const struct sockaddr_un *)&address->socket)->sun_path;
}

/* Removes the socket of a gateway that has ended. A socket in use, or any other file, is kept. */
static void remove_dead_socket(const struct gateway_address *address)
{
    struct stat status;

    if (lstat(path_of(address), &status) != 0 || !S_ISSOCK(status.st_mode))
        return;

    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (probe < 0)
        return;
    if (connect(probe, (const struct sockaddr *)&address->socket, address->size) != 0 &&
        errno == ECONNREFUSED)
        unlink(path_of(address));
    close(probe);
}

/* Logs the address as bound, since the kernel chooses the port if 0 was asked for. */
static void announce(int listener, struct gateway_address *address, bool has_tls)
{
    struct sockaddr *bound = (struct sockaddr *)&address->socket;
    const char *scheme = has_tls ? "https" : "http";
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];

    if (bound->sa_family == AF_UNIX)
        journal_write("listening on unix:%s", path_of(address));
    else if (getsockname(listener, bound, &address->size) != 0 ||
             getnameinfo(bound, address->size, host, sizeof host, port, sizeof port,
                         NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        journal_die("cannot tell where the socket listens: %m");
    else if (bound->sa_family == AF_INET6)
        journal_write("listening on %s://[%s]:%s", scheme, host, port);
    else
        journal_write("listening on %s://%s:%s", scheme, host, port);
}

int listener_open(const char *text, bool has_tls)
{
    struct gateway_address address;
    const char *fault = gateway_parse_address(text, &address);
    const int yes = 1;

    if (fault != NULL)
        journal_die("cannot listen on '%s': %s", text, fault);

    int listener = socket(address.socket.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0)
        journal_die("cannot make a socket for %s: %m", text);
    if (address.socket.ss_family == AF_UNIX)
        remove_dead_socket(&address);

    /* Any user may connect to a Unix socket, as to a port on the loopback. Requests need a key. */
    mode_t mask = umask(0111);

    if (bind(listener, (struct sockaddr *)&address.socket, address.size) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        journal_die("cannot listen on %s: %m; name another address with --listen, or in %s", text,
                    GATEWAY_SETTINGS_PATH);
    umask(mask);
    announce(listener, &address, has_tls);
    return listener;
}
