/* Overwrites secrets in what a server sends back. Lengths never change, so neither does framing. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/buffer.h"

/* Every spelling of every secret. Start with `struct scrub_table table = {0}`. */
struct scrub_table {
    struct spelling *spellings;
    size_t longest;
    bool may_be_secret[256];
};

/* One stream of bytes. Start with `struct scrubber scrubber = {.table = table}`. */
struct scrubber {
    const struct scrub_table *table;
    struct buffer original;
    struct buffer scrubbed;
    size_t released;
};

/* The placeholder, cut or padded to fit, is what takes the place of each spelling. */
bool scrub_table_add(struct arena *arena, struct scrub_table *table, const char *secret,
                     const char *placeholder);

/* Takes the next bytes, and gives those that may be passed on; they last until the next call.
 * Unless the bytes are the last, an end that the next ones could complete to a secret is kept. */
bool scrub(struct scrubber *scrubber, const char **bytes, size_t *length, bool is_last);

void scrub_free(struct scrubber *scrubber);
