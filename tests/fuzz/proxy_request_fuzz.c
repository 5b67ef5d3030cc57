/* A plugin's request, from its bytes to the head that a server would be sent. The first byte picks
 * the size of the pieces, and whether the request comes inside TLS or to the proxy's port. */
#include "jail/proxy/rewrite.h"
#include "tests/fuzz/proxy_fixture.h"

static void check_forwarded(const struct http_message *request, const struct route *route,
                            const struct buffer *head, bool knew_secret)
{
    static struct http_message again;
    struct buffer body = {0};
    struct destination named;
    fixture_check_head(head);
    const size_t used =
        fixture_parse(&again, HTTP_REQUEST, head->bytes, head->length, SIZE_MAX, &body);
    buffer_free(&body);
    if (again.stage == HTTP_MESSAGE_OVERSIZED)
        return;
    assert(used == head->length && again.stage != HTTP_MESSAGE_MALFORMED);
    assert(again.framing == request->framing && again.content_length == request->content_length);
    const char *host = http_message_header(&again, "Host");
    assert(http_message_count_headers(&again, "Host") == 1);
    assert(destination_parse(&named, host, strlen(host), route_default_port(route)));
    assert(destination_equals(&named, &route->destination));
    for (size_t i = 0; !knew_secret && i < again.header_count; i++)
        if (strstr(again.headers[i].value, SECRET))
            assert(route->is_secure && strcmp(host, "api.example.com") == 0 &&
                   strcasecmp(again.headers[i].name, "Authorization") == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct route inside_tls = {{"api.example.com", false, HTTPS_PORT}, true, NULL};
    static struct http_message request;
    struct buffer body = {0};
    struct buffer head = {0};
    struct route route;
    struct destination other;
    if (size == 0)
        return 0;
    fixture_parse(&request, HTTP_REQUEST, (const char *)data + 1, size - 1, 1U + data[0] / 2,
                  &body);
    if ((request.stage == HTTP_MESSAGE_IN_BODY || request.stage == HTTP_MESSAGE_COMPLETE) &&
        route_find(&request, data[0] % 2 ? &inside_tls : NULL, &route, &other) == ROUTE_FOUND &&
        request.parser.method != HTTP_CONNECT) {
        rewrite_request(fixture_substitutions(), &route, &request, &head);
        check_forwarded(&request, &route, &head, fixture_holds_secret(data, size));
    }
    buffer_free(&body);
    buffer_free(&head);
    return 0;
}
