/* All that the builder knows of one launch. */
#pragma once

#include "plan/plan.h"
#include "wire/handoff.h"

struct launch {
    struct arena arena;
    struct handoff handoff;
    struct profile profile;
    struct manifest manifest;
    struct plan_input input;
    struct plan plan;
};

/* Reads the files that the launcher opened. Like every step of the builder, it reports a failure
 * to the supervisor and ends the process. */
void launch_read_policy(struct launch *launch);

void launch_make_plan(struct launch *launch);
