/* Tells people what the proxy refused and reached. The plugin chooses what there is to tell, so
 * each line is written once in a launch, and only so many of them. Nothing here ever blocks. */
#pragma once

#include "jail/proxy/destination.h"
#include "lib/base/list.h"
#include "lib/wire/record_share.h"

enum {
    NOTIFIER_MAX_LINES = 64, /* of denials, and as many of notifications */
    NOTIFIER_MAX_CONTACTS = 1024,
};

struct notifier {
    struct audit_subject subject;
    int audit; /* each descriptor may be -1 */
    int denied;
    struct record record;
    struct record_share share;
    bool has_met_share[SHARE_KIND_COUNT];
    struct arena arena;
    struct list contacts;
    struct list denials;
    struct list notifications;
};

/* Goes to stderr, the audit log, the record and the file that `switchboard denied` reads. The
 * reason is a word that programs see, and the sentence follows "denied HOST:PORT: ". */
void notifier_tell_denial(struct notifier *notifier, const struct destination *destination,
                          const char *reason, const char *sentence);

/* Goes to the record alone. */
void notifier_tell_contact(struct notifier *notifier, const struct destination *destination);

/* Goes to stderr alone. */
void notifier_tell(struct notifier *notifier, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
