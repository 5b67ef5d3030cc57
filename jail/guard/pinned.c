#include "jail/guard/guard.h"

#include "lib/base/clock.h"
#include "lib/mcp/tool_filter.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_REPORTED = 1000, /* names that have no pin; it bounds the memory that they take */
    SHORTEST_TRUST_MS = 1000,
    LONGEST_TRUST_MS = 60000,
};

struct pinned_tool *pinned_find(const struct pinned *pinned, const char *name)
{
    for (size_t i = 0; i < pinned->count; i++)
        if (strcmp(pinned->tools[i].name, name) == 0)
            return &pinned->tools[i];
    return NULL;
}

/* A tool is read-only if it says so in every era. */
static void add_definition(struct pinned *pinned, struct arena *arena, enum pins_era era,
                           const json_t *definition)
{
    const char *name = rpc_member_text(definition, "name");
    struct pinned_tool *tool = pinned_find(pinned, name);
    json_t *comparable = pins_comparable(definition);
    struct buffer text = {0};

    if (tool == NULL) {
        tool = &pinned->tools[pinned->count++];
        *tool = (struct pinned_tool){.name = arena_format(arena, "%s", name), .is_read_only = true};
    }
    if (!rpc_dump(&text, comparable))
        abort();
    json_decref(comparable);
    tool->is_read_only &= pins_is_read_only(definition);
    if (tool->definitions[0] == NULL || strcmp(tool->definitions[0], text.bytes) != 0)
        tool->definitions[era] = arena_format(arena, "%s", text.bytes);
    buffer_free(&text);
}

void pinned_load(struct pinned *pinned, struct arena *arena, const json_t *pins)
{
    size_t most = 0;

    for (enum pins_era era = 0; era < PINS_ERA_COUNT; era++)
        most += json_array_size(json_object_get(pins_of_era(pins, era), "tools"));
    *pinned = (struct pinned){
        .tools = arena_allocate(arena, most * sizeof *pinned->tools),
        .instructions = json_array(),
        .reported = json_object(),
    };
    for (enum pins_era era = 0; era < PINS_ERA_COUNT; era++) {
        const json_t *tools = json_object_get(pins_of_era(pins, era), "tools");

        json_array_append(pinned->instructions,
                          json_object_get(pins_of_era(pins, era), "instructions"));
        for (size_t i = 0; i < json_array_size(tools); i++)
            add_definition(pinned, arena, era, json_array_get(tools, i));
    }
}

enum pin_state pinned_state(const struct pinned_tool *tool)
{
    if (tool == NULL)
        return PIN_NEW;
    if (tool->has_changed)
        return PIN_CHANGED;
    return tool->is_read_only ? PIN_SAME_READ_ONLY : PIN_SAME;
}

void pinned_forget_list(struct pinned *pinned)
{
    for (size_t i = 0; i < pinned->count; i++)
        pinned->tools[i].confirmed_until_ms = 0;
}

static bool is_approved(const struct pinned_tool *tool, const json_t *definition)
{
    json_t *comparable = pins_comparable(definition);
    bool is_same = false;

    for (enum pins_era era = 0; era < PINS_ERA_COUNT && !is_same; era++) {
        const char *text = tool->definitions[era];
        json_t *pin = text == NULL ? NULL : rpc_parse(text, strlen(text), RPC_KEEP_NUMBERS, NULL);

        is_same = json_equal(pin, comparable);
        json_decref(pin);
    }
    json_decref(comparable);
    return is_same;
}

/* Once for each name. A pinned tool's change is recorded whatever came before it. */
static void report_withheld(struct guard *guard, const char *name, const char *cause,
                            bool is_pinned)
{
    json_t *reported = guard->pinned.reported;

    if (json_object_get(reported, name) != NULL ||
        (!is_pinned && json_object_size(reported) >= MAX_REPORTED))
        return;
    json_object_set_new(reported, name, json_true());
    recording_add_withheld(guard, name, cause, is_pinned);
}

/* A legacy plugin announces each change. A modern one tells only subscribers, and instead says how
 * long its list stays fresh. */
static int64_t trusted_until_ms(const json_t *result, bool is_modern)
{
    const json_t *freshness = json_object_get(result, "ttlMs");
    double span_ms = rpc_number(freshness);

    if (freshness == NULL && !is_modern)
        return INT64_MAX;
    if (span_ms < SHORTEST_TRUST_MS)
        span_ms = SHORTEST_TRUST_MS;
    return clock_now_ms() + (span_ms > LONGEST_TRUST_MS ? LONGEST_TRUST_MS : (int64_t)span_ms);
}

struct page_check {
    struct guard *guard;
    int64_t trusted_until_ms; /* 0 if the page proves nothing */
};

/* A tool that has once differed stays withheld, even if it changes back. */
static enum pin_state compare_with_pin(const char *name, const json_t *definition, void *context)
{
    const struct page_check *check = context;
    struct pinned_tool *tool = pinned_find(&check->guard->pinned, name);

    if (tool != NULL) {
        tool->has_changed = tool->has_changed || !is_approved(tool, definition);
        if (check->trusted_until_ms != 0)
            tool->confirmed_until_ms = check->trusted_until_ms;
    }
    return pinned_state(tool);
}

static void note_removal(const char *name, struct tool_verdict verdict, void *context)
{
    struct guard *guard = ((const struct page_check *)context)->guard;

    guard_debug(guard, "left '%.*s' out of the list: it %s (the rule '%s' under [tools])",
                TOOL_RULES_MAX_NAME, name, verdict.reason, verdict.rule);
    if (strcmp(verdict.rule, "pin") == 0)
        report_withheld(guard, name, verdict.reason, pinned_find(&guard->pinned, name) != NULL);
}

bool pinned_filter_page(struct guard *guard, json_t *page, struct list_origin origin)
{
    /* A page that was asked for before a change proves nothing of the time after it. */
    bool is_current = origin.generation == guard->pinned.generation;
    struct page_check check = {guard, is_current ? trusted_until_ms(page, origin.is_modern) : 0};

    return tool_filter_list(
        &(struct tool_filter){&guard->rules, compare_with_pin, note_removal, &check}, page);
}

static void filter_instructions(struct guard *guard, json_t *result)
{
    static const char cause[] = "the server's instructions are not the pinned ones";
    const json_t *instructions = json_object_get(result, "instructions");
    const json_t *approved = guard->pinned.instructions;

    if (!guard->rules.pin || instructions == NULL)
        return;
    for (size_t i = 0; i < json_array_size(approved); i++)
        if (json_equal(json_array_get(approved, i), instructions))
            return;
    json_object_del(result, "instructions");
    guard_debug(guard, "%s, and are left out", cause);
    report_withheld(guard, "", cause, true);
}

bool pinned_filter_reply(struct guard *guard, const struct open_request *request, json_t *reply,
                         struct refusal *refusal)
{
    enum rpc_method_id method = rpc_method_id(request->method);
    json_t *result = json_object_get(reply, "result");

    if (result == NULL || guard->is_tool_listing)
        return true;
    if (method == METHOD_INITIALIZE || method == METHOD_SERVER_DISCOVER)
        filter_instructions(guard, result);
    return method != METHOD_TOOLS_LIST || pinned_filter_page(guard, result, request->origin) ||
           guard_refuse(refusal, RPC_INTERNAL_ERROR, NULL, "its list of tools cannot be filtered");
}

bool pinned_check_listed(struct guard *guard, struct request_in_phase *call,
                         struct refusal *refusal)
{
    return !guard->rules.pin || pinned_find(&guard->pinned, call->tool)->confirmed_until_ms != 0 ||
           guard_refuse(refusal, RPC_INVALID_PARAMS, "pin",
                        "the plugin does not list the tool '%s', so it cannot be compared with its "
                        "pin (the rule 'pin' under [tools])",
                        call->tool);
}
