/* Replaces several files together. Their new content is first written under temporary names, so a
 * full disk changes nothing. The renames then run with signals blocked, and are undone if one
 * fails. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

enum {
    SWAP_MAX_STEPS = 8
};

struct swap {
    struct swap_step {
        const char *path;
        const char *aside; /* the new content before the swap, the old content after it */
    } steps[SWAP_MAX_STEPS];
    size_t count;
};

/* Returns the name, beside the path, under which to prepare what will take its place. If nothing
 * is made there, the swap removes the path. Steps happen in the order in which they were added. */
const char *swap_add(struct arena *arena, struct swap *swap, const char *path);

bool swap_apply(const struct swap *swap, struct problem *problem);

/* Removes the temporary files, whether or not the swap was applied. */
void swap_end(const struct swap *swap);
