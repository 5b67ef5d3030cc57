#include "jail/proxy/rewrite.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* Hop-by-hop headers are not forwarded. Where the next hop needs one, the proxy writes its own. */
static const char *const of_one_hop[] = {
    "Connection",
    "Content-Length",
    "Host",
    "Keep-Alive",
    "Proxy-Authorization",
    "Proxy-Connection",
    "TE",
    "Trailer",
    "Transfer-Encoding",
    "Upgrade",
    "HTTP2-Settings",
    "Alt-Svc",
    NULL,
};

/* These ask for a compressed reply, in which we could not find an echoed secret. */
static const char *const compressing[] = {"Accept-Encoding", "Sec-WebSocket-Extensions", NULL};

/* These could fetch an echoed secret in slices, each too short to be recognised. */
static const char *const slicing[] = {"Range", "If-Range", "Request-Range", NULL};

static bool is_among(const char *const *names, const char *name)
{
    while (*names && strcasecmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static void end_head(const struct http_message *message, enum framing framing, bool keeps_alive,
                     struct buffer *output)
{
    if (framing == FRAMING_LENGTH)
        buffer_add_format(output, "Content-Length: %" PRIu64 "\r\n", message->content_length);
    if (framing == FRAMING_CHUNKED)
        buffer_add_string(output, "Transfer-Encoding: chunked\r\n");
    if (message->is_websocket)
        buffer_add_string(output, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (!keeps_alive)
        buffer_add_string(output, "Connection: close\r\n");
    buffer_add_string(output, "\r\n");
}

bool rewrite_may_carry_secret(const struct substitutions *substitutions, const struct route *route)
{
    return route->is_secure && substitutions_concern(substitutions, &route->destination);
}

void rewrite_request(const struct substitutions *substitutions, const struct route *route,
                     const struct http_message *request, struct buffer *output)
{
    const bool may_carry_secret = rewrite_may_carry_secret(substitutions, route);
    char host[DESTINATION_TEXT_SIZE];
    buffer_add_format(output, "%s %s", llhttp_method_name(request->parser.method),
                      route->path[0] == '/' || route->path[0] == '*' ? "" : "/");
    bool holds_secret = substitutions_apply_to_path(substitutions, route, output);
    buffer_add_format(output, " HTTP/1.1\r\nHost: %s\r\n",
                      destination_format(&route->destination, route_default_port(route), host));

    const struct http_header *const end = request->headers + request->header_count;
    for (const struct http_header *header = request->headers; header < end; header++) {
        if (is_among(of_one_hop, header->name) || is_among(slicing, header->name) ||
            (may_carry_secret && is_among(compressing, header->name)))
            continue;
        buffer_add_format(output, "%s: ", header->name);
        holds_secret |= substitutions_apply_to_value(substitutions, route, header, output);
        buffer_add_string(output, "\r\n");
    }
    for (const struct http_header *header = request->headers; header < end; header++)
        if (!holds_secret && is_among(slicing, header->name))
            buffer_add_format(output, "%s: %s\r\n", header->name, header->value);
    if (may_carry_secret)
        buffer_add_string(output, "Accept-Encoding: identity\r\n");
    end_head(request, request->framing, true, output);
}

void rewrite_request_to_forward(const struct route *route, const struct http_message *request,
                                const char *login_header, struct buffer *output)
{
    const char *path = strcmp(route->path, "*") == 0 ? "" : route->path;
    char host[DESTINATION_TEXT_SIZE];
    destination_format(&route->destination, HTTP_PORT, host);
    buffer_add_format(output, "%s http://%s%s%.*s HTTP/1.1\r\nHost: %s\r\n%s",
                      llhttp_method_name(request->parser.method), host, *path == '/' ? "" : "/",
                      (int)strcspn(path, "#"), path, host, login_header);
    const struct http_header *const end = request->headers + request->header_count;
    for (const struct http_header *header = request->headers; header < end; header++)
        if (!is_among(of_one_hop, header->name))
            buffer_add_format(output, "%s: %s\r\n", header->name, header->value);
    end_head(request, request->framing, true, output);
}

bool rewrite_is_encoded(const struct http_message *response)
{
    const struct http_header *const end = response->headers + response->header_count;
    for (const struct http_header *header = response->headers; header < end; header++)
        if (strcasecmp(header->name, "Content-Encoding") == 0 && *header->value != '\0' &&
            strcasecmp(header->value, "identity") != 0)
            return true;
    return false;
}

void rewrite_response(const struct http_message *response, enum framing framing, bool keeps_alive,
                      const struct scrub_table *table, struct buffer *output)
{
    struct buffer lines = {0};
    buffer_add_format(&lines, "%s\r\n", response->target);
    const struct http_header *const end = response->headers + response->header_count;
    for (const struct http_header *header = response->headers; header < end; header++)
        if (!is_among(of_one_hop, header->name))
            buffer_add_format(&lines, "%s: %s\r\n", header->name, header->value);

    struct scrubber scrubber = {.table = table};
    const char *bytes = lines.bytes;
    size_t length = lines.length;
    output->has_failed |= lines.has_failed || !scrub(&scrubber, &bytes, &length, true);
    buffer_add_format(output, "HTTP/1.1 %03u ", response->parser.status_code);
    buffer_add(output, bytes, length);
    end_head(response, framing, keeps_alive, output);
    scrub_free(&scrubber);
    buffer_free(&lines);
}
