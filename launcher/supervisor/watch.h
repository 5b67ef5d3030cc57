/* Stays beside a jail until it is gone: passes signals on, keeps time, and gathers what happened.
 */
#pragma once

#include "base/escape.h"
#include "launcher/supervisor/firewall.h"

#include <stdint.h>

enum ending {
    ENDING_OWN, /* we did not end it */
    ENDING_SIGNAL,
    ENDING_CALLER_GONE,
    ENDING_STARTUP,
    ENDING_LIFETIME,
};

struct report {
    struct confirmation firewall;
    uint64_t startup_ms;
    uint64_t lifetime_ms;
    bool was_admitted;
    bool was_confined;
    bool has_entered;
    int exit_code;           /* the plugin's, or -1 */
    int fatal_signal;        /* what killed the plugin, or 0 */
    int failure_code;        /* from the builder or the loader, or 0 */
    char failure[LINE_SIZE]; /* their words for it; without a code, bwrap's first complaint */
    enum ending ending;
    int passed_signal;  /* the caller's last signal to stop, or 0 */
    bool was_cut_short; /* we killed the jail before a signal could have reached the plugin */
    int jail_status;    /* bwrap's, as waitpid gives it */
};

enum {
    WATCH_GRACE_MS = 3000
};

bool watch_jail(const struct handoff *handoff, struct report *report, struct problem *problem);
