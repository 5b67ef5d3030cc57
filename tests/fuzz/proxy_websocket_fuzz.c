/* A WebSocket server's frames, arriving in pieces of the size that the first byte picks. What the
 * proxy makes of them must be whole frames, which a second pass has no reason to change. */
#include "jail/proxy/websocket.h"
#include "tests/fuzz/proxy_fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct scrub_table no_secrets;
    struct websocket first = {.scrubber.table = &fixture_substitutions()->table};
    struct websocket second = {.scrubber.table = &no_secrets};
    struct buffer frames = {0};
    struct buffer again = {0};
    size_t used = 0;
    for (size_t start = 1, end = 1; end < size; start += used) {
        end = size - end > data[0] ? end + 1 + data[0] : size;
        if (!websocket_scrub(&first, (const char *)data + start, end - start, &used, &frames))
            break;
    }
    const bool is_valid = websocket_scrub(&second, frames.bytes, frames.length, &used, &again);
    assert(is_valid && used == frames.length && again.length == frames.length);
    scrub_free(&first.scrubber);
    buffer_free(&frames);
    buffer_free(&again);
    return 0;
}
