/* Whether any of some files has changed, appeared or gone. It follows links, as a container's
 * secrets need, and so sees what inotify would miss. Start with `struct stamps stamps = {0}`. */
#pragma once

#include "lib/base/list.h"

#include <stdint.h>

struct stamps {
    struct list paths;
    uint64_t sum; /* of the files as they were when added */
    uint64_t checked_in_round;
};

/* Add a file before reading it, so that no change falls in between. The path may be NULL. Returns
 * that file's own stamp. */
uint64_t stamps_add(struct arena *arena, struct stamps *stamps, const char *path);

/* It looks once in a round. */
bool stamps_are_current(struct stamps *stamps);

/* Called before requests are taken, so that those which wait see every earlier change. */
void stamps_begin_round(void);

/* For a reading that failed for a reason which no file shows. */
void stamps_spoil(struct stamps *stamps);
