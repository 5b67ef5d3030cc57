/* The kernel's time to load a filter grows with its length, and every launch pays it. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FILTER_CALL_NUMBERS = 1024 /* more than any architecture has */
};

struct program {
    struct sock_filter steps[BPF_MAXINSNS];
    size_t count;
};

/* Rewrites libseccomp's program, which compares each call's number, as a search over ranges of
 * numbers, and drops its tests of upper halves that a mask has emptied. False if the result would
 * need a jump that is too long. */
bool filter_shorten(const struct program *full, uint32_t architecture, struct program *result);
