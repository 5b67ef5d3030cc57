/* A server's response, in pieces of the size that the first byte picks. No secret may get through,
 * and the pieces' size must not change the result. */
#include "jail/proxy/rewrite.h"
#include "tests/fuzz/proxy_fixture.h"

static struct buffer scrub_in_pieces(const struct buffer *body, size_t step)
{
    struct scrubber scrubber = {.table = &fixture_substitutions()->table};
    struct buffer result = {0};
    for (size_t used = 0; used < body->length; used += step) {
        const bool is_last = body->length - used <= step;
        const char *bytes = body->bytes + used;
        size_t length = is_last ? body->length - used : step;
        const bool is_scrubbed = scrub(&scrubber, &bytes, &length, is_last);
        assert(is_scrubbed);
        buffer_add(&result, bytes, length);
    }
    scrub_free(&scrubber);
    return result;
}

static void check_body(const struct buffer *body, size_t step)
{
    struct buffer whole = scrub_in_pieces(body, body->length);
    struct buffer pieces = scrub_in_pieces(body, step);
    assert(whole.length == body->length && pieces.length == body->length);
    assert(body->length == 0 || memcmp(whole.bytes, pieces.bytes, body->length) == 0);
    assert(!fixture_holds_secret(pieces.bytes, pieces.length));
    buffer_free(&whole);
    buffer_free(&pieces);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct http_message response;
    struct buffer body = {0};
    struct buffer head = {0};
    if (size == 0)
        return 0;
    fixture_parse(&response, HTTP_RESPONSE, (const char *)data + 1, size - 1, 1U + data[0], &body);
    if (response.stage == HTTP_MESSAGE_IN_BODY || response.stage == HTTP_MESSAGE_COMPLETE) {
        rewrite_response(&response, FRAMING_CHUNKED, true, &fixture_substitutions()->table, &head);
        fixture_check_head(&head);
        assert(!fixture_holds_secret(head.bytes, head.length));
        check_body(&body, 1U + data[0]);
    }
    buffer_free(&body);
    buffer_free(&head);
    return 0;
}
