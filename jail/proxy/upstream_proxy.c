#include "jail/proxy/upstream_proxy.h"

#include "jail/proxy/transfer.h"
#include "lib/policy/catalog.h"
#include "lib/policy/reach.h"

#include <string.h>

enum {
    TUNNEL_MS = 30000
};

bool upstream_proxy_prepare(struct arena *arena, const struct profile *profile, int login_file,
                            struct upstream_proxy *upstream_proxy, struct problem *problem)
{
    struct buffer encoded = {0};
    const char *login;
    upstream_proxy->login_path = catalog_proxy_login_path(arena, profile->name);
    upstream_proxy->login_header = "";
    if (login_file < 0)
        return true;
    if (!site_proxy_read_login(arena, login_file, upstream_proxy->login_path, &login, problem))
        return false;
    if (!buffer_add_base64(&encoded, login, strlen(login)))
        return problem_set(problem, "it is out of memory; free some on the host");
    const char *token = arena_format(arena, "%s", encoded.bytes);
    buffer_free(&encoded);
    upstream_proxy->login_header = arena_format(arena, "Proxy-Authorization: Basic %s\r\n", token);
    /* The upstream proxy may quote our request, login included, in an error page or in response to
     * TRACE. */
    return scrub_table_add(arena, &upstream_proxy->table, token, "withheld") ||
           problem_set(problem, "it is out of memory; free some on the host");
}

/* This host's own addresses are always reached directly: the upstream proxy would read 127.0.0.1 as
 * itself. */
static bool is_direct(const struct site_proxy *site, const union address *address)
{
    for (size_t i = 0; i < site->direct_ranges.count; i++)
        if (address_is_within(&site->direct_ranges.items[i], address))
            return true;
    return address_may_be_own(address);
}

bool upstream_proxy_applies(const struct profile *profile, const struct destination *destination,
                            const struct addresses *addresses)
{
    const struct site_proxy *site = &profile->site_proxy;
    if (!site->entry || site_proxy_skips(site, destination->host))
        return false;
    for (size_t i = 0; i < addresses->count; i++)
        if (is_direct(site, &addresses->items[i]))
            return false;
    return true;
}

/* We cannot check the addresses of such a name. So it is treated as a host on the internet, unless
 * it has no dot or has a private ending such as .local. */
bool upstream_proxy_may_resolve(const struct profile *profile,
                                const struct destination *destination)
{
    static const uint8_t on_the_internet[] = {198, 51, 100, 1}; /* only compared, never dialled */
    static const char *const private_endings[] = {".arpa", ".internal", ".local", ".localdomain",
                                                  ".localhost"};
    const char *ending = strrchr(destination->host, '.');
    if (!ending)
        return false;
    for (size_t i = 0; i < COUNT(private_endings); i++)
        if (strcmp(ending, private_endings[i]) == 0)
            return false;
    return reach_permits(profile, AF_INET, on_the_internet, destination->port, PLACE_ELSEWHERE);
}

unsigned upstream_proxy_request_tunnel(const struct upstream_proxy *upstream_proxy,
                                       struct connection *site,
                                       const struct destination *destination)
{
    char host[DESTINATION_TEXT_SIZE];
    struct buffer request = {0};
    struct http_message answer = {0};
    unsigned status = 0;
    destination_format(destination, 0, host);
    if (buffer_add_format(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", host, host,
                          upstream_proxy->login_header) &&
        connection_write(site, request.bytes, request.length) &&
        transfer_head(site, &answer, HTTP_RESPONSE, fiber_deadline(TUNNEL_MS)))
        status = answer.parser.status_code;
    buffer_free(&request);
    http_message_free(&answer);
    /* Count only the bytes after the response's head: those come from the server itself. */
    site->total_read = connection_unread_length(site);
    return status;
}
