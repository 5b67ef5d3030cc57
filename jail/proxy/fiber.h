/* Cooperative threads. Each connection reads as plain sequential code, yet needs no lock and takes
 * none of the tasks that the jail's cgroup allows. A fiber loses the processor only in here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NO_DEADLINE INT64_MAX

enum {
    FIBER_MAX = 2048
};

struct fiber;
typedef void fiber_function(void *argument);

/* The deadline that lies this many milliseconds ahead. */
int64_t fiber_deadline(int64_t milliseconds);

/* Starts a fiber that nobody waits for, and that is freed as it ends. Returns NULL when memory or
 * FIBER_MAX is used up. */
struct fiber *fiber_detach(fiber_function *function, void *argument);

/* Starts a fiber that must be joined, or returns NULL. */
struct fiber *fiber_start(fiber_function *function, void *argument);

/* Makes the fiber's current and later waits fail. */
void fiber_cancel(struct fiber *fiber);

bool fiber_is_cancelled(void);

/* If the fiber that waits here is cancelled, so is the one that it waits for. */
void fiber_join(struct fiber *fiber);

/* Waits for poll events; a descriptor of -1 only sleeps. Fails with ETIMEDOUT or ECANCELED. */
bool fiber_wait(int descriptor, short events, int64_t deadline);

/* For loops that may never have to wait: now and then lets the others run. Fails once cancelled. */
bool fiber_yield(void);

/* Runs the fibers until none is left. Fails if poll does. */
bool fiber_run(void);
