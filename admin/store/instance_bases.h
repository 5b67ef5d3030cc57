/* The granted folders of the installed plugins' `.per_instance` grants. */
#pragma once

#include "lib/policy/manifest.h"

/* A granted folder that holds instances' folders. Others can write there, so no link is followed.
 */
struct base {
    const struct manifest *manifest;
    const struct grant *grant;
    int folder;
};

struct bases {
    struct base *items;
    size_t count;
};

/* The caller closes each folder, after a failure too. */
bool instance_bases_open(struct arena *arena, struct bases *bases, struct problem *problem);
