/* Tells people what the proxy refused. The plugin chooses what there is to refuse, so each line is
 * written once in a launch, and only so many of them. Nothing here ever blocks. */
#pragma once

#include "base/list.h"
#include "proxy/destination.h"
#include "wire/audit.h"

enum {
    NOTIFIER_MAX_LINES = 64,        /* of denials, and as many of notices */
    NOTIFIER_MAX_FILE = 256 * 1024, /* the file of denials starts afresh at this size */
};

struct notifier {
    struct audit_subject subject;
    int audit; /* each descriptor may be -1 */
    int denied;
    struct arena arena;
    struct list denials;
    struct list notices;
};

/* Goes to stderr, the audit log and the file that `switchboard denied` reads. The reason is a word
 * that programs see, and the sentence follows "denied HOST:PORT: ". */
void notifier_tell_denial(struct notifier *notifier, const struct destination *destination,
                          const char *reason, const char *sentence);

/* Goes to stderr alone. */
void notifier_tell(struct notifier *notifier, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
