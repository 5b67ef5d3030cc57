/* The part of policy that root must judge: who may launch what, and which root-only files go with
 * it. The builder reads the rest, as the profile's user. */
#pragma once

#include "wire/handoff.h"

struct decision {
    bool has_state;
    bool has_egress;
};

/* Looks up the caller's name, for the audit trail. */
void decision_name_caller(struct audit_subject *subject);

/* Checks that the setuid bit took effect, and that the caller may use the launcher at all. */
bool decision_check_caller(struct problem *problem);

/* Finds the profile's user, and fills the slots of the profile, the manifest and the secrets. */
bool decision_read_policy(struct arena *arena, struct handoff *handoff, struct decision *decision,
                          struct problem *problem);

/* Checks that only root can have changed the programs that the launcher executes. */
bool decision_check_programs(struct problem *problem);
