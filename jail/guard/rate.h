/* `rate` under [tools], counted for one user and plugin across all their jails.
 *
 * The counts are a file of the per-user store: 64-bit integers in the host's byte order. The first
 * is the format number. Each other is the time of a call, in milliseconds since 1970, in no order.
 * A call overwrites a time that no longer counts, or adds one. That single small write is whole or
 * absent after a kill, and the file stays valid when the rule changes. */
#pragma once

#include "lib/policy/tool_rules.h"

/* Start with the file alone. */
struct rate_counter {
    int file;
    size_t next_slot;         /* most likely the oldest */
    int64_t refuses_until_ms; /* spares a flood of refused calls the reading of the file */
};

/* Counts a call and sets `wait_ms` to 0, or sets it to the time until one may pass. Fails if the
 * file cannot be used. */
bool rate_count_call(struct rate_counter *counter, const struct tool_rules *rules, int64_t *wait_ms,
                     struct problem *problem);
