#include "gateway/server/metrics.h"

#include "lib/base/problem.h"

#include <inttypes.h>

#define NAME "switchboard_gateway_"

struct metrics metrics;

static void describe(struct buffer *text, const char *name, const char *type, const char *help)
{
    buffer_add_format(text, "# HELP " NAME "%s %s\n# TYPE " NAME "%s %s\n", name, help, name, type);
}

void metrics_write(struct buffer *text, size_t most_jails)
{
    const struct {
        const char *name;
        const char *type;
        const char *help;
        uint64_t value;
    } rows[] = {
        {"connections", "gauge", "Open HTTP connections.", metrics.connections},
        {"jails", "gauge", "Running jails.", metrics.jails},
        {"jails_limit", "gauge", "The most jails that may run.", most_jails},
        {"open_calls", "gauge", "Calls that wait for a plugin.", metrics.calls_open},
        {"requests_total", "counter", "HTTP requests.", metrics.requests},
        {"launches_total", "counter", "Jails started.", metrics.launches},
        {"evictions_total", "counter", "Idle jails ended to make room.", metrics.evictions},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        describe(text, rows[i].name, rows[i].type, rows[i].help);
        buffer_add_format(text, NAME "%s %" PRIu64 "\n", rows[i].name, rows[i].value);
    }
    describe(text, "call_seconds", "summary", "Time from a request to its plugin's answer.");
    buffer_add_format(text, NAME "call_seconds_sum %.6f\n" NAME "call_seconds_count %" PRIu64 "\n",
                      (double)metrics.call_ns / 1e9, metrics.calls);
    describe(text, "errors_total", "counter", "The gateway's own errors, by reason.");
    for (enum failure_kind kind = 0; kind < FAILURE_KINDS; kind++)
        buffer_add_format(text, NAME "errors_total{reason=\"%s\"} %" PRIu64 "\n",
                          failure_reason(kind), metrics.failures[kind]);
}
