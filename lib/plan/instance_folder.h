/* Whose an instance's folder in a `.per_instance` grant is.
 *
 * Two callers may choose the same instance. HOST/INSTANCE belongs to the first that uses it, as the
 * file HOST/.INSTANCE.caller records, and any other gets HOST/INSTANCE@CALLER. No plugin sees that
 * file. Its first line counts, and is the format's number, 1, a blank and the caller. */
#pragma once

#include "lib/base/arena.h"

#include <stdbool.h>
#include <sys/types.h>

#define INSTANCE_FOLDER_MARK '@'

/* The caller's name, which survives a move to another host; its UID if the name will not do. */
const char *instance_folder_caller(struct arena *arena, const char *name, uid_t uid);

const char *instance_folder_claim_name(struct arena *arena, const char *instance);
const char *instance_folder_claim_line(struct arena *arena, const char *caller);

enum instance_claim {
    CLAIM_NONE,
    CLAIM_OWN,
    CLAIM_OTHERS,
    CLAIM_UNREADABLE, /* errno says why */
};

/* `base` is the granted folder, opened. */
enum instance_claim instance_folder_read_claim(struct arena *arena, int base, const char *instance,
                                               const char *caller);
