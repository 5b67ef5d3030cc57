/* A queue of bytes. It holds no memory while it is empty, so idle sessions stay small. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct shim_buffer {
    char *memory;
    size_t capacity;
    char *bytes; /* the oldest byte, somewhere in the memory */
    size_t size;
};

bool shim_buffer_add(struct shim_buffer *buffer, const char *bytes, size_t size);
void shim_buffer_consume(struct shim_buffer *buffer, size_t size);
void shim_buffer_clear(struct shim_buffer *buffer);
