/* Confirms the firewall while the builder plans. Owner rules go by the effective UID, which is the
 * profile's here too. */
#pragma once

#include "wire/handoff.h"

struct confirmation {
    bool is_confirmed;
    bool needs_rules;
    const char *warning; /* or NULL */
    struct problem problem;
};

void firewall_check(const struct handoff *handoff, struct confirmation *confirmation);
