#include "jail/proxy/websocket.h"

enum {
    FINAL_BIT = 0x80,
    EXTENSION_BITS = 0x70,
    CONTROL_BIT = 0x08,
    OPCODE_BITS = 0x0f,
    CONTINUATION = 0,
    MASK_BIT = 0x80,
    LENGTH_IN_2_BYTES = 126,
    LENGTH_IN_8_BYTES = 127,
    PIECE_SIZE = 32 * 1024, /* a frame of up to this size stays in one piece */
};

struct frame {
    uint8_t flags;
    bool is_masked;
    size_t header_length;
    uint64_t payload_length;
};

/* Fails while the header is incomplete. */
static bool read_header(const uint8_t *bytes, size_t length, struct frame *frame)
{
    if (length < 2)
        return false;
    const uint8_t code = bytes[1] & (uint8_t)~MASK_BIT;
    const size_t digits = code == LENGTH_IN_8_BYTES ? 8 : code == LENGTH_IN_2_BYTES ? 2 : 0;
    *frame = (struct frame){bytes[0], bytes[1] & MASK_BIT, 2 + digits, digits ? 0 : code};
    if (length < frame->header_length)
        return false;
    for (size_t i = 0; i < digits; i++)
        frame->payload_length = frame->payload_length << 8 | bytes[2 + i];
    return true;
}

static void write_frame(uint8_t flags, const char *payload, uint64_t length, struct buffer *output)
{
    const size_t digits = length > UINT16_MAX ? 8 : length >= LENGTH_IN_2_BYTES ? 2 : 0;
    uint8_t header[10] = {flags, (uint8_t)length};
    if (digits)
        header[1] = digits == 8 ? LENGTH_IN_8_BYTES : LENGTH_IN_2_BYTES;
    for (size_t i = 0; i < digits; i++)
        header[1 + digits - i] = (uint8_t)(length >> (8 * i));
    buffer_add(output, header, 2 + digits);
    buffer_add(output, payload, length);
}

/* A control frame may come between two fragments, so it has a scrubber of its own. */
static void pass_control(const struct websocket *websocket, uint8_t flags, const char *payload,
                         size_t length, struct buffer *output)
{
    struct scrubber scrubber = {.table = websocket->scrubber.table};
    output->has_failed |= !scrub(&scrubber, &payload, &length, true);
    write_frame(flags, payload, length, output);
    scrub_free(&scrubber);
}

static void pass_data(struct websocket *websocket, const char *payload, size_t length,
                      struct buffer *output)
{
    websocket->remaining -= length;
    const bool is_last = websocket->is_final && websocket->remaining == 0;
    output->has_failed |= !scrub(&websocket->scrubber, &payload, &length, is_last);
    if (length == 0 && !is_last)
        return;
    write_frame(websocket->opcode | (is_last ? FINAL_BIT : 0), payload, length, output);
    websocket->opcode = CONTINUATION;
}

static bool is_acceptable(const struct frame *frame)
{
    return !frame->is_masked && !(frame->flags & EXTENSION_BITS) &&
           !((frame->flags & CONTROL_BIT) && frame->payload_length >= LENGTH_IN_2_BYTES);
}

static size_t smaller(uint64_t one, size_t other)
{
    return one < other ? (size_t)one : other;
}

bool websocket_scrub(struct websocket *websocket, const char *bytes, size_t length, size_t *used,
                     struct buffer *output)
{
    for (*used = 0; *used < length;) {
        struct frame frame = {.payload_length = websocket->remaining};
        if (websocket->remaining == 0 &&
            !read_header((const uint8_t *)bytes + *used, length - *used, &frame))
            break;
        if (!is_acceptable(&frame))
            return false;
        const char *payload = bytes + *used + frame.header_length;
        const size_t piece = smaller(frame.payload_length, length - *used - frame.header_length);
        if (piece < smaller(frame.payload_length, PIECE_SIZE))
            break;
        *used += frame.header_length + piece;
        if (frame.flags & CONTROL_BIT) {
            pass_control(websocket, frame.flags, payload, piece, output);
            continue;
        }
        if (frame.header_length > 0) {
            websocket->remaining = frame.payload_length;
            websocket->is_final = frame.flags & FINAL_BIT;
            if ((frame.flags & OPCODE_BITS) != CONTINUATION)
                websocket->opcode = frame.flags & OPCODE_BITS;
        }
        pass_data(websocket, payload, piece, output);
    }
    return !output->has_failed;
}
