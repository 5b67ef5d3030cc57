/* The verdict on a tools/call. */
#include "jail/guard/guard.h"

#include "lib/base/clock.h"

#include <inttypes.h>

static bool check_name(const struct guard *guard, const char *name, struct refusal *refusal)
{
    if (name == NULL)
        return guard_refuse(refusal, RPC_INVALID_PARAMS, "name", "the call names no tool");

    enum pin_state pin = pinned_state(pinned_find(&guard->pinned, name));
    struct tool_verdict verdict = tool_rules_judge(&guard->rules, name, pin);

    if (verdict.rule == NULL)
        return true;
    return guard_refuse(refusal, RPC_INVALID_PARAMS, verdict.rule,
                        "the tool '%.*s' %s (the rule '%s%s%s' under [tools])", TOOL_RULES_MAX_NAME,
                        name, verdict.reason, verdict.rule, verdict.pattern ? " = " : "",
                        verdict.pattern ? verdict.pattern : "");
}

static bool check_arguments(const struct tool_rules *rules, const char *name,
                            const json_t *arguments, struct refusal *refusal)
{
    for (size_t i = 0; i < rules->argument_count; i++) {
        const struct argument_rule *rule = &rules->arguments[i];

        if (!tool_rules_match(rule->tool, name))
            continue;

        const char *value = rpc_c_string(json_object_get(arguments, rule->argument));
        const char *fault = NULL;

        if (message_has_twin(arguments, rule->argument))
            fault = "must not be given in another case";
        else if (value == NULL)
            fault = "must be given, as a string";
        else if (tool_rules_first_match(&rule->values, value) == NULL)
            fault = "has a value that is not allowed";
        if (fault != NULL)
            return guard_refuse(refusal, RPC_INVALID_PARAMS, "arguments",
                                "the argument '%s' of '%s' %s (the rule '%s' under [arguments])",
                                rule->argument, name, fault, rule->entry->key);
    }
    return true;
}

/* The place in the ring of the call that passed `rate` calls ago. */
static int64_t *oldest_call(const struct guard *guard)
{
    return &guard->call_times_ms[guard->passed_calls % guard->rules.rate];
}

static bool check_rate(const struct guard *guard, struct refusal *refusal)
{
    const struct tool_rules *rules = &guard->rules;

    if (rules->rate == 0 || guard->passed_calls < rules->rate)
        return true;

    int64_t wait_ms = *oldest_call(guard) + rules->rate_period_ms - clock_now_ms();

    return wait_ms <= 0 || guard_refuse(refusal, GUARD_TOO_MANY, "rate",
                                        "too many calls; try again in %" PRId64
                                        " s (the rule 'rate = %s' under [tools])",
                                        (wait_ms + 999) / 1000, rules->rate_text);
}

/* Behind a call that waits, every other waits too, so that they keep their order. */
static bool must_wait(const struct guard *guard, const char *name)
{
    return guard->rules.pin &&
           (json_array_size(guard->inventory.waiting) > 0 ||
            pinned_find(&guard->pinned, name)->confirmed_until_ms <= clock_now_ms());
}

static bool check_offered(const struct guard *guard, const char *name, struct refusal *refusal)
{
    return !guard->rules.pin || pinned_find(&guard->pinned, name)->confirmed_until_ms != 0 ||
           guard_refuse(refusal, RPC_INVALID_PARAMS, "pin",
                        "the plugin does not list the tool '%s', so it cannot be compared with its "
                        "pin (the rule 'pin' under [tools])",
                        name);
}

/* The rule is NULL for a call that is allowed. */
static bool record_call(struct guard *guard, const json_t *params, const char *rule)
{
    const json_t *arguments = json_object_get(params, "arguments");
    struct buffer text = {0};
    struct record_field fields[RECORD_MAX_FIELDS] = {
        {"call", NULL, ++guard->last_call},
        {"tool", rpc_member_text(params, "name"), 0},
        {"verdict", rule == NULL ? "allowed" : "refused", 0},
    };
    size_t count = 3;

    if (rule != NULL)
        fields[count++] = (struct record_field){"rule", rule, 0};
    if (guard->rules.logs_arguments && rpc_dump(&text, arguments))
        fields[count++] = (struct record_field){"arguments", text.bytes, 0};

    bool is_recorded = !text.has_failed && record_write(&guard->record, "call", fields, count);

    buffer_free(&text);
    return is_recorded;
}

static void pass_on(struct guard *guard, json_t *message)
{
    const json_t *params = json_object_get(message, "params");
    struct refusal refusal;

    if (!record_call(guard, params, NULL)) {
        guard_refuse(&refusal, RPC_INTERNAL_ERROR, "log",
                     "the call cannot be recorded (%m); the administrator must make room for the "
                     "record");
        guard_send_refusal(guard, SIDE_CALLER, json_object_get(message, "id"), &refusal);
        return;
    }
    if (guard->rules.rate != 0)
        *oldest_call(guard) = clock_now_ms();
    guard->passed_calls++;

    struct open_request *request = requests_send(guard, message, ROLE_CALL);

    request->tool = json_incref(json_object_get(params, "name"));
    request->call = guard->last_call;
    request->started_ns = clock_now_ns();
}

static bool take(struct guard *guard, json_t *message, bool has_waited, struct refusal *refusal)
{
    json_t *params = json_object_get(message, "params");
    const char *name = rpc_c_string(json_object_get(params, "name"));

    if (!check_name(guard, name, refusal) ||
        !check_arguments(&guard->rules, name, json_object_get(params, "arguments"), refusal))
        return false;
    if (!withhold_from_request(&guard->rules, ROLE_CALL, params, refusal) ||
        !requests_have_room(guard, refusal) || !check_rate(guard, refusal))
        return false;
    if (!has_waited && must_wait(guard, name))
        return inventory_hold(guard, message, refusal);
    if (!check_offered(guard, name, refusal))
        return false;
    pass_on(guard, message);
    return true;
}

void calls_take(struct guard *guard, json_t *message, bool has_waited)
{
    struct refusal refusal;

    if (take(guard, message, has_waited, &refusal))
        return;
    record_call(guard, json_object_get(message, "params"), refusal.rule ? refusal.rule : "limit");
    guard_send_refusal(guard, SIDE_CALLER, json_object_get(message, "id"), &refusal);
}

void calls_abandon(struct guard *guard, const json_t *message)
{
    record_call(guard, json_object_get(message, "params"), "pin");
}
