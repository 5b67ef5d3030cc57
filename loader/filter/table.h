/* The system-call policy of every jail. A call that the table does not name gets ENOSYS. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum rule_kind {
    RULE_ALLOW,
    RULE_ABSENT, /* ENOSYS, like an unlisted call; the row records that this is on purpose */
    RULE_KILL,
    RULE_KILL_IF,   /* allowed, unless the conditions of one such row hold */
    RULE_REFUSE_IF, /* the same, with EPERM */
    RULE_ALLOW_IF,  /* EPERM, unless the conditions of one such row hold */
};

/* Holds when (argument & mask) == value. The kernel reads each of these arguments as 32 bits, so a
 * comparison of all 64 could be passed by setting an upper bit. */
struct rule_condition {
    unsigned argument;
    uint32_t mask; /* 0: no condition */
    uint32_t value;
};

enum {
    RULE_MAX_CONDITIONS = 3
};

struct rule {
    enum rule_kind kind;
    const char *const *calls; /* ends with NULL; an architecture skips those that it lacks */
    const char *reason;
    struct rule_condition conditions[RULE_MAX_CONDITIONS];
    bool reaches_unix_sockets; /* left out of filter_without_unix_sockets */
    bool is_recent;            /* a libseccomp too old to know these calls leaves them ENOSYS */
};

extern const struct rule filter_table[];
extern const size_t filter_table_size;
