#include "proxy/circuit.h"

#include "proxy/address.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    CONNECT_MS = 30000,
    CONNECT_WITH_FALLBACK_MS = 2500, /* time for one lost packet to be sent again */
};

static const struct addrinfo *next_permitted(const struct profile *profile,
                                             const struct addrinfo *address, uint16_t port)
{
    while (address && !address_is_permitted(profile, address->ai_addr, port))
        address = address->ai_next;
    return address;
}

static int connect_to(const struct addrinfo *address, int64_t deadline)
{
    const int descriptor =
        socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    int error = 0;
    socklen_t size = sizeof error;
    if ((connect(descriptor, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) ||
        !fiber_wait(descriptor, POLLOUT, deadline) ||
        getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &size) != 0)
        error = errno;
    if (error == 0)
        return descriptor;
    close(descriptor);
    errno = error;
    return -1;
}

static bool fail(struct circuit *circuit, const struct destination *destination, const char *action,
                 const char *cause)
{
    char host[DESTINATION_TEXT_SIZE];
    circuit_refuse(circuit, HTTP_STATUS_BAD_GATEWAY, "cannot %s %s: %s", action,
                   destination_format(destination, 0, host), cause);
    notifier_tell(&circuit->proxy->notifier, "%s", circuit->explanation);
    return false;
}

static bool deny_address(struct circuit *circuit, const struct destination *destination,
                         const struct addrinfo *address)
{
    const struct profile *profile = &circuit->proxy->profile;
    struct destination numeric = {.port = destination->port};
    char text[DESTINATION_TEXT_SIZE];
    getnameinfo(address->ai_addr, address->ai_addrlen, numeric.host, sizeof numeric.host, NULL, 0,
                NI_NUMERICHOST);
    return circuit_deny(circuit, destination, "forbidden",
                        "it is at %s, which profile '%s' does not reach; use another profile, or "
                        "add that to 'allow' under [network] in %s",
                        destination_format(&numeric, 0, text), profile->name, profile->ini.path);
}

/* Connects to the very addresses that it checks, so a second answer from DNS changes nothing. */
static bool connect_to_any(struct circuit *circuit, const struct destination *destination,
                           const struct addrinfo *addresses)
{
    const struct profile *profile = &circuit->proxy->profile;
    const struct addrinfo *address = next_permitted(profile, addresses, destination->port);
    if (!address)
        return deny_address(circuit, destination, addresses);
    while (address) {
        const struct addrinfo *next = next_permitted(profile, address->ai_next, destination->port);
        const int descriptor =
            connect_to(address, fiber_deadline(next ? CONNECT_WITH_FALLBACK_MS : CONNECT_MS));
        if (descriptor >= 0 && connection_open(&circuit->server, descriptor))
            return true;
        address = next;
    }
    return fail(circuit, destination, "connect to", strerror(errno));
}

bool upstream_check_listed(struct circuit *circuit, const struct destination *destination)
{
    const struct proxy *proxy = circuit->proxy;
    char host[DESTINATION_TEXT_SIZE];
    return egress_matches(&proxy->egress.hosts, destination->host, destination->port) ||
           circuit_deny(circuit, destination, "unlisted",
                        "to allow it, add %s to 'hosts' under [egress] in %s",
                        destination_format(destination, HTTPS_PORT, host), proxy->manifest.path);
}

static bool open_connection(struct circuit *circuit, const struct destination *destination)
{
    const struct proxy *proxy = circuit->proxy;
    /* Before the look-up, since a name is itself a message to whoever serves its domain. */
    if (!upstream_check_listed(circuit, destination))
        return false;
    if (proxy->profile.network == NETWORK_NONE)
        return circuit_deny(circuit, destination, "forbidden",
                            "profile '%s' has no network; use another profile",
                            proxy->profile.name);
    struct addrinfo *addresses;
    const int error = address_look_up(destination, &addresses);
    if (error != 0)
        return fail(circuit, destination, "look up",
                    proxy->profile.dns ? gai_strerror(error)
                                       : "the profile has no DNS; set 'dns = yes' under [network]");
    const bool is_connected = connect_to_any(circuit, destination, addresses);
    freeaddrinfo(addresses);
    circuit->connected = *destination;
    return is_connected;
}

static bool can_keep_server(const struct circuit *circuit, const struct route *route)
{
    const struct connection *server = &circuit->server;
    if (!connection_is_quiet(server) ||
        !destination_equals(&circuit->connected, &route->destination))
        return false;
    if (server->tls)
        return route->is_secure;
    /* TLS can start only before the server has said anything. */
    return !route->is_secure || server->total_read == 0;
}

bool upstream_connect(struct circuit *circuit, const struct route *route)
{
    struct connection *server = &circuit->server;
    const struct destination *destination = &route->destination;
    if (!can_keep_server(circuit, route)) {
        connection_close(server);
        if (!open_connection(circuit, destination))
            return false;
    }
    if (!route->is_secure || server->tls ||
        connection_secure(server, verifier_expect(&circuit->proxy->verifier, destination),
                          fiber_deadline(CIRCUIT_HANDSHAKE_MS)))
        return true;
    fail(circuit, destination, "set up TLS with", verifier_failure(server->tls));
    connection_close(server);
    return false;
}
