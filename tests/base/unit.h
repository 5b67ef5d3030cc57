/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A descriptor of a file with that text. */
static inline int file_with(const char *text)
{
    int file = memfd_create("test", MFD_CLOEXEC);

    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    return file;
}

/* A seeded xorshift: a number below the bound. */
static inline uint32_t random_below(uint32_t bound)
{
    static uint32_t state = 2463534242U;

    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return state % bound;
}
