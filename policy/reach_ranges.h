/* The address ranges that are not simply "the internet". */
#pragma once

#include "policy/range.h"

enum range_kind {
    RANGE_FORBIDDEN, /* no profile reaches it, whatever `allow` says */
    RANGE_LOCAL,     /* `local` reaches it, and `external` does not */
    RANGE_RESERVED,  /* neither does, unless `allow` or `lan` names it */
};

struct known_range {
    enum range_kind kind;
    const char *reason;
    struct range range;
};

extern const struct known_range reach_ranges[];
extern const size_t reach_range_count;
