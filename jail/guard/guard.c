#include "jail/guard/guard.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* So that a plugin cannot fill the record, and have older lines rotated away. */
enum {
    MAX_PLUGIN_FAULTS = 100
};

void guard_begin(struct guard *guard, struct arena *arena, const json_t *pins)
{
    guard->questions = json_object();
    guard->inventory.waiting = json_array();
    guard->call_times_ms = arena_allocate(arena, guard->rules.rate * sizeof(int64_t));
    pinned_load(&guard->pinned, arena, pins);
}

void guard_end(struct guard *guard)
{
    while (guard->open_count > 0)
        requests_close(guard, &guard->open[guard->open_count - 1], "unanswered");
    while (json_array_size(guard->inventory.waiting) > 0)
        inventory_cancel(guard, json_array_get(json_array_get(guard->inventory.waiting, 0), 0));
    json_decref(guard->questions);
    json_decref(guard->inventory.waiting);
    json_decref(guard->inventory.params);
    json_decref(guard->pinned.instructions);
    json_decref(guard->pinned.reported);
    guard->inventory = (struct inventory){0};
}

bool guard_refuse(struct refusal *refusal, int code, const char *rule, const char *format, ...)
{
    va_list arguments;

    refusal->code = code;
    refusal->rule = rule;
    va_start(arguments, format);
    vsnprintf(refusal->text, sizeof refusal->text, format, arguments);
    va_end(arguments);
    return false;
}

void guard_send(struct guard *guard, enum side to, const json_t *message)
{
    if (!rpc_dump_line(&guard->output[to], message))
        guard->output[to].has_failed = true;
}

void guard_send_refusal(struct guard *guard, enum side to, json_t *id,
                        const struct refusal *refusal)
{
    /* A plugin that keeps asking and never reads must not use the memory up. */
    if (to == SIDE_PLUGIN && guard->output[to].length > GUARD_MAX_QUEUE)
        return;

    json_t *text = json_sprintf("Refused by MCP Switchboard: %s", refusal->text);
    json_t *error =
        json_pack("{si so so*}", "code", refusal->code, "message",
                  text != NULL ? text : json_string("Refused by MCP Switchboard"), "data",
                  refusal->rule ? json_pack("{ss}", "rule", refusal->rule) : NULL);
    json_t *reply = rpc_error_reply(id, error);

    guard_send(guard, to, reply);
    json_decref(reply);
    json_decref(error);
}

void guard_record_blocked(struct guard *guard, enum side from, const json_t *message,
                          const struct refusal *refusal)
{
    const char *cause = refusal->text;

    if (from == SIDE_PLUGIN) {
        if (guard->plugin_faults > MAX_PLUGIN_FAULTS)
            return;
        if (guard->plugin_faults++ == MAX_PLUGIN_FAULTS)
            cause = "too many messages were blocked; further ones are not recorded";
    }
    RECORD(&guard->record, "blocked", {"from", from == SIDE_CALLER ? "caller" : "plugin", 0},
           {"method", rpc_member_text(message, "method"), 0}, {"cause", cause, 0});
}
