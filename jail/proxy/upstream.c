#include "jail/proxy/circuit.h"

#include <errno.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    QUEUE_MS = 5,
    /* A site with a proxy may drop questions about outside names, and the proxy can do without. */
    DETOUR_LOOKUP_MS = 2000,
};

static bool fail(struct circuit *circuit, const struct destination *destination, const char *action,
                 const char *cause)
{
    char host[DESTINATION_TEXT_SIZE];
    /* The client has left, and the host is not at fault. */
    if (fiber_is_cancelled())
        return false;
    circuit_refuse(circuit, HTTP_STATUS_BAD_GATEWAY, "cannot %s %s: %s", action,
                   destination_format(destination, 0, host), cause);
    notifier_tell(&circuit->proxy->notifier, "%s", circuit->explanation);
    return false;
}

static bool fail_lookup(struct circuit *circuit, const struct destination *destination, int error)
{
    return fail(circuit, destination, "look up",
                circuit->proxy->profile.dns
                    ? gai_strerror(error)
                    : "the profile has no DNS; set 'dns = yes' under [network]");
}

/* The patience is in milliseconds, or 0 for as long as the host's resolver takes. */
static int look_up(struct circuit *circuit, const struct destination *destination, int64_t patience,
                   struct addresses *addresses)
{
    addresses->count = 0;
    while (!address_can_look_up(destination) && !fiber_is_cancelled()) {
        roster_end_abandoned_lookups(&circuit->proxy->roster);
        fiber_wait(-1, 0, fiber_deadline(QUEUE_MS));
    }
    if (fiber_is_cancelled())
        return EAI_AGAIN;
    circuit->phase = CIRCUIT_LOOKING_UP;
    const int error =
        address_look_up(destination, patience ? fiber_deadline(patience) : NO_DEADLINE, addresses);
    circuit->phase = CIRCUIT_SERVING;
    return error;
}

static bool deny_address(struct circuit *circuit, const struct destination *destination,
                         const union address *address)
{
    const struct profile *profile = &circuit->proxy->profile;
    char text[DESTINATION_TEXT_SIZE];
    if (address_is_forbidden(address))
        return circuit_deny(circuit, destination, "forbidden",
                            "it is at %s, which no profile can reach; no setting allows that",
                            address_format(address, text));
    return circuit_deny(circuit, destination, "forbidden",
                        "it is at %s, which profile '%s' does not reach; use another profile, or "
                        "add that to 'allow' under [network] in %s",
                        address_format(address, text), profile->name, profile->ini.path);
}

static void keep_permitted(const struct profile *profile, const struct addresses *found,
                           struct addresses *permitted)
{
    permitted->count = 0;
    for (size_t i = 0; i < found->count; i++)
        if (address_is_permitted(profile, &found->items[i]))
            permitted->items[permitted->count++] = found->items[i];
}

static bool connect_to_any(struct circuit *circuit, const struct addresses *addresses)
{
    const int socket = address_race(addresses);
    return socket >= 0 && connection_open(&circuit->server, socket);
}

/* Connects to the very addresses that it checks, so a second answer from DNS changes nothing. */
static bool connect_directly(struct circuit *circuit, const struct destination *destination,
                             const struct addresses *found)
{
    struct addresses permitted;
    keep_permitted(&circuit->proxy->profile, found, &permitted);
    if (permitted.count == 0)
        return deny_address(circuit, destination, &found->items[0]);
    return connect_to_any(circuit, &permitted) ||
           fail(circuit, destination, "connect to", strerror(errno));
}

/* The site's proxy chooses among the addresses, so the profile must reach each of them. */
static bool check_detour(struct circuit *circuit, const struct destination *destination,
                         const struct addresses *found)
{
    const struct profile *profile = &circuit->proxy->profile;
    for (size_t i = 0; i < found->count; i++)
        if (!address_is_permitted(profile, &found->items[i]))
            return deny_address(circuit, destination, &found->items[i]);
    return found->count > 0 || detour_may_take_unknown(profile, destination) ||
           circuit_deny(circuit, destination, "forbidden",
                        "this host finds no address for it, and the site's proxy gets such a name "
                        "only if it is a public one and profile '%s' reaches the internet on that "
                        "port; put it in /etc/hosts, or use another profile",
                        profile->name);
}

/* The text follows the words "the site's proxy". */
__attribute__((format(printf, 2, 3))) static bool fail_detour(struct circuit *circuit,
                                                              const char *format, ...)
{
    char cause[sizeof circuit->explanation];
    char host[DESTINATION_TEXT_SIZE];
    va_list arguments;
    if (fiber_is_cancelled())
        return false;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    destination_format(&circuit->connected, 0, host);
    notifier_tell(&circuit->proxy->notifier, "cannot reach %s: the site's proxy %s", host, cause);
    /* The cause is for the administrator: it may hold an address on the LAN. */
    return circuit_refuse(circuit, HTTP_STATUS_BAD_GATEWAY,
                          "cannot reach %s through the site's proxy", host);
}

bool upstream_fail_login(struct circuit *circuit)
{
    const struct detour *detour = &circuit->proxy->detour;
    return fail_detour(
        circuit, "%s; put USER:PASSWORD for Basic authentication in %s, with mode 600",
        *detour->login_header ? "refuses the login" : "wants a login", detour->login_path);
}

static bool connect_to_site_proxy(struct circuit *circuit)
{
    const struct profile *profile = &circuit->proxy->profile;
    const struct host_pattern *host = &profile->site_proxy.host;
    struct destination site;
    struct addresses found;
    char text[DESTINATION_TEXT_SIZE];
    if (!destination_set(&site, host->name, strlen(host->name), host->port) ||
        look_up(circuit, &site, 0, &found) != 0)
        return fail_detour(circuit, "%s cannot be looked up; write its address in %s", host->name,
                           profile->ini.path);
    /* The firewall makes way for an address in the profile, but knows no names. */
    struct addresses permitted = found;
    if (!site.is_address)
        keep_permitted(profile, &found, &permitted);
    if (permitted.count == 0)
        return fail_detour(
            circuit,
            "is at %s, which the profile does not reach; write that address as 'proxy' "
            "in %s, and run 'switchboard firewall apply'",
            address_format(&found.items[0], text), profile->ini.path);
    if (connect_to_any(circuit, &permitted))
        return true;
    const char *cause = strerror(errno);
    return fail_detour(circuit, "at %s cannot be connected to: %s; check 'proxy' in %s",
                       destination_format(&site, 0, text), cause, profile->ini.path);
}

static bool connect_by_detour(struct circuit *circuit, enum upstream_use use)
{
    if (!connect_to_site_proxy(circuit))
        return false;
    /* Most sites allow tunnels to the port of HTTPS alone. */
    circuit->is_forwarded = use == UPSTREAM_FOR_PLAIN_HTTP;
    if (circuit->is_forwarded)
        return true;
    const unsigned status =
        detour_ask_for_tunnel(&circuit->proxy->detour, &circuit->server, &circuit->connected);
    if (status >= HTTP_STATUS_OK && status < HTTP_STATUS_MULTIPLE_CHOICES)
        return true;
    connection_close(&circuit->server);
    /* Tinyproxy answers a wrong login with the status that is meant for servers. */
    if (status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED || status == HTTP_STATUS_UNAUTHORIZED)
        return upstream_fail_login(circuit);
    if (status == 0)
        return fail_detour(circuit, "gave no answer in HTTP; check 'proxy' in %s",
                           circuit->proxy->profile.ini.path);
    return fail_detour(circuit,
                       "answered with status %u; have it allow that host and port, or "
                       "add the host to 'no_proxy' in %s",
                       status, circuit->proxy->profile.ini.path);
}

bool upstream_check_listed(struct circuit *circuit, const struct destination *destination)
{
    const struct proxy *proxy = circuit->proxy;
    char host[DESTINATION_TEXT_SIZE];
    struct addresses literal;
    if (egress_matches(&proxy->egress.hosts, destination->host, destination->port))
        return true;
    if (destination->is_address && address_look_up(destination, NO_DEADLINE, &literal) == 0 &&
        address_is_forbidden(&literal.items[0]))
        return circuit_deny(circuit, destination, "unlisted",
                            "no profile can reach it; no setting allows that");
    if (proxy->profile.network == NETWORK_NONE)
        return circuit_deny(circuit, destination, "unlisted",
                            "profile '%s' has no network; use another profile, and add %s to "
                            "'hosts' under [egress] in %s",
                            proxy->profile.name, destination_format(destination, HTTPS_PORT, host),
                            proxy->manifest.path);
    return circuit_deny(circuit, destination, "unlisted",
                        "to allow it, add %s to 'hosts' under [egress] in %s",
                        destination_format(destination, HTTPS_PORT, host), proxy->manifest.path);
}

static bool open_connection(struct circuit *circuit, const struct destination *destination,
                            enum upstream_use use)
{
    const struct profile *profile = &circuit->proxy->profile;
    struct addresses found = {0};
    /* Before the look-up, since a name is itself a message to whoever serves its domain. */
    if (!upstream_check_listed(circuit, destination))
        return false;
    if (profile->network == NETWORK_NONE)
        return circuit_deny(circuit, destination, "forbidden",
                            "profile '%s' has no network; use another profile", profile->name);
    circuit->connected = *destination;
    circuit->is_forwarded = false;
    const int64_t patience = detour_applies(profile, destination, &found) ? DETOUR_LOOKUP_MS : 0;
    const int error = look_up(circuit, destination, patience, &found);
    if (fiber_is_cancelled())
        return false;
    if (detour_applies(profile, destination, &found))
        return check_detour(circuit, destination, &found) && connect_by_detour(circuit, use);
    return error == 0 ? connect_directly(circuit, destination, &found)
                      : fail_lookup(circuit, destination, error);
}

static bool can_keep_server(const struct circuit *circuit, const struct route *route,
                            enum upstream_use use)
{
    const struct connection *server = &circuit->server;
    if (!connection_is_quiet(server) ||
        !destination_equals(&circuit->connected, &route->destination))
        return false;
    if (circuit->is_forwarded)
        return use == UPSTREAM_FOR_PLAIN_HTTP;
    if (server->tls)
        return route->is_secure;
    /* TLS can start only before the server has said anything. */
    return !route->is_secure || server->total_read == 0;
}

bool upstream_connect(struct circuit *circuit, const struct route *route, enum upstream_use use)
{
    struct connection *server = &circuit->server;
    const struct destination *destination = &route->destination;
    if (!can_keep_server(circuit, route, use)) {
        connection_close(server);
        if (!open_connection(circuit, destination, use))
            return false;
        notifier_tell_contact(&circuit->proxy->notifier, destination);
    }
    if (!route->is_secure || server->tls ||
        connection_secure(server, tls_library()->expect(&circuit->proxy->verifier, destination),
                          fiber_deadline(CIRCUIT_HANDSHAKE_MS)))
        return true;
    fail(circuit, destination, "set up TLS with", tls_library()->failure(server->tls));
    connection_close(server);
    return false;
}
