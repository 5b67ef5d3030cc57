/* Gives each launch one version of policy, plugin and state, though a change takes several renames.
 *
 * A launch holds a read lock on one byte of LOCK_PATH, from before it opens policy until its jail's
 * root is assembled. A change holds a write lock on another byte. Each sets its own mark and then
 * polls for the other's, with a deadline. A caller can suspend its launch, so a change that has
 * waited too long makes the file one byte longer and goes ahead. That launch then sees the new
 * length, and refuses. */
#pragma once

#include "lib/base/problem.h"

#include <sys/types.h>

enum version_mark {
    MARK_CHANGE,
    MARK_LAUNCH,
};

/* `type` is F_RDLCK, F_WRLCK or F_UNLCK. All copies of a descriptor share its marks. */
bool version_lock_set(int lock, enum version_mark mark, short type);

/* Whether someone else has set that mark. Returns false if it cannot tell. */
bool version_lock_test(int lock, enum version_mark mark, bool *is_set);

/* Opens the lock, waits up to 10 s for a change to end, and marks this launch. */
bool version_lock_enter(int *lock, off_t *length, struct problem *problem);
