/* Cooperative threads. They let each connection be written as sequential code, with no locks, and
 * they do not count against the jail's limit on tasks. A fiber is suspended only inside fiber_wait,
 * fiber_yield and fiber_join. */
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

/* Waits for the fiber to end, and frees it. Cancelling the waiting fiber also cancels the awaited
 * one. */
void fiber_join(struct fiber *fiber);

/* Waits for poll events; a descriptor of -1 only sleeps. Fails with ETIMEDOUT or ECANCELED. */
bool fiber_wait(int descriptor, short events, int64_t deadline);

/* Call this in a loop that might never block. Every few calls it lets the other fibers run. Returns
 * false once the fiber is cancelled. */
bool fiber_yield(void);

/* Runs the fibers until none is left. Fails if poll does. */
bool fiber_run(void);
