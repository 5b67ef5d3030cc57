#include "chatserver-shim/buffer.h"

#include <stdlib.h>
#include <string.h>

static bool make_room(struct shim_buffer *buffer, size_t extra)
{
    size_t needed = buffer->size + extra;
    if (buffer->memory && (size_t)(buffer->bytes - buffer->memory) + needed <= buffer->capacity)
        return true;
    if (buffer->memory) {
        memmove(buffer->memory, buffer->bytes, buffer->size);
        buffer->bytes = buffer->memory;
    }
    size_t capacity = needed + needed / 2 + 512;
    char *memory = realloc(buffer->memory, capacity);
    if (!memory)
        return false;
    buffer->memory = buffer->bytes = memory;
    buffer->capacity = capacity;
    return true;
}

bool shim_buffer_add(struct shim_buffer *buffer, const char *bytes, size_t size)
{
    if (!make_room(buffer, size))
        return false;
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

void shim_buffer_consume(struct shim_buffer *buffer, size_t size)
{
    buffer->bytes += size;
    buffer->size -= size;
    if (buffer->size == 0)
        shim_buffer_clear(buffer);
}

void shim_buffer_clear(struct shim_buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct shim_buffer){0};
}
