/* What GET /metrics shows. It needs no key, so it names no user, client or plugin. */
#pragma once

#include "gateway/server/failure.h"
#include "lib/base/buffer.h"

struct metrics {
    uint64_t connections;
    uint64_t jails;
    uint64_t calls_open;
    uint64_t requests;
    uint64_t calls;
    uint64_t call_ns;
    uint64_t launches;
    uint64_t evictions;
    uint64_t failures[FAILURE_KINDS];
};

extern struct metrics metrics;

/* Prometheus's text format. */
void metrics_write(struct buffer *text, size_t most_jails);
