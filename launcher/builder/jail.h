/* Turns this process into bwrap, around a plan. */
#pragma once

#include "plan/plan.h"
#include "wire/orders.h"

#include <stdnoreturn.h>

struct jail {
    const char *name;
    const struct plan *plan;
    int descriptors[ORDERS_MAX_DESCRIPTORS]; /* what the plugin gets as 0, 1, 2 and so on */
    size_t descriptor_count;
    int state;              /* for stage_build */
    bool has_memory_cgroup; /* else an rlimit stands in */
    bool keeps_network;     /* this process's network namespace is the jail's */
    bool awaits_supervisor; /* the answer to STATUS_ADMITTED is still to be read from stderr */
};

/* Checks that only root can have changed bwrap and the loaders. */
void jail_check_programs(void);

/* Needs a mount namespace of this process's own. bwrap and the loader report on its stderr. */
noreturn void jail_enter(const struct jail *jail);
