#include "proxy/upstream.h"

#include "proxy/address.h"
#include "proxy/lookup.h"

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

static bool fail(struct session *session, const struct destination *destination, const char *action,
                 const char *cause)
{
    char host[DESTINATION_TEXT_SIZE];
    session_refuse(session, HTTP_STATUS_BAD_GATEWAY, "cannot %s %s: %s", action,
                   destination_format(destination, 0, host), cause);
    report_notice(&session->proxy->reporter, "%s", session->explanation);
    return false;
}

static bool deny_address(struct session *session, const struct destination *destination,
                         const struct addrinfo *address)
{
    const struct profile *profile = &session->proxy->profile;
    struct destination numeric = {.port = destination->port};
    char text[DESTINATION_TEXT_SIZE];
    getnameinfo(address->ai_addr, address->ai_addrlen, numeric.host, sizeof numeric.host, NULL, 0,
                NI_NUMERICHOST);
    return session_deny(session, destination, "forbidden",
                        "it is at %s, which profile '%s' does not reach; use another profile, or "
                        "add that to 'allow' under [network] in %s",
                        destination_format(&numeric, 0, text), profile->name, profile->ini.path);
}

/* Connects to the very addresses that it checks, so a second answer from DNS changes nothing. */
static bool connect_to_any(struct session *session, const struct destination *destination,
                           const struct addrinfo *addresses)
{
    const struct profile *profile = &session->proxy->profile;
    const struct addrinfo *address = next_permitted(profile, addresses, destination->port);
    if (!address)
        return deny_address(session, destination, addresses);
    while (address) {
        const struct addrinfo *next = next_permitted(profile, address->ai_next, destination->port);
        const int descriptor =
            connect_to(address, fiber_deadline(next ? CONNECT_WITH_FALLBACK_MS : CONNECT_MS));
        if (descriptor >= 0 && stream_open(&session->server, descriptor))
            return true;
        address = next;
    }
    return fail(session, destination, "connect to", strerror(errno));
}

bool upstream_check_listed(struct session *session, const struct destination *destination)
{
    const struct proxy *proxy = session->proxy;
    char host[DESTINATION_TEXT_SIZE];
    return egress_matches(&proxy->egress.hosts, destination->host, destination->port) ||
           session_deny(session, destination, "unlisted",
                        "to allow it, add %s to 'hosts' under [egress] in %s",
                        destination_format(destination, HTTPS_PORT, host), proxy->manifest.path);
}

static bool open_connection(struct session *session, const struct destination *destination)
{
    const struct proxy *proxy = session->proxy;
    /* Before the look-up, since a name is itself a message to whoever serves its domain. */
    if (!upstream_check_listed(session, destination))
        return false;
    if (proxy->profile.network == NETWORK_NONE)
        return session_deny(session, destination, "forbidden",
                            "profile '%s' has no network; use another profile",
                            proxy->profile.name);
    struct addrinfo *addresses;
    const int error = lookup_addresses(destination, &addresses);
    if (error != 0)
        return fail(session, destination, "look up",
                    proxy->profile.dns ? gai_strerror(error)
                                       : "the profile has no DNS; set 'dns = yes' under [network]");
    const bool is_connected = connect_to_any(session, destination, addresses);
    freeaddrinfo(addresses);
    session->connected = *destination;
    return is_connected;
}

bool upstream_connect(struct session *session, const struct route *route)
{
    struct stream *server = &session->server;
    const struct destination *destination = &route->destination;
    const bool is_fit = server->tls ? route->is_secure : !route->is_secure || !server->total_read;
    if (!is_fit || !stream_is_quiet(server) ||
        !destination_equals(&session->connected, destination)) {
        stream_close(server);
        if (!open_connection(session, destination))
            return false;
    }
    if (!route->is_secure || server->tls ||
        stream_secure(server, verifier_expect(&session->proxy->verifier, destination),
                      fiber_deadline(SESSION_HANDSHAKE_MS)))
        return true;
    fail(session, destination, "set up TLS with", verifier_failure(server->tls));
    stream_close(server);
    return false;
}
