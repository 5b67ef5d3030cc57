#include "jail/guard/guard.h"
#include "lib/base/clock.h"

/* Over all attempts, so that a plugin cannot keep a call waiting with a list that never ends. */
enum {
    MAX_PAGES = 1000
};

/* After this long without a page, the next call has the list asked for anew. The time doubles with
 * each attempt, so that a slow list still arrives. */
enum {
    PATIENCE_MS = 30000
};

static void ask(struct guard *guard)
{
    json_t *request = rpc_request(NULL, "tools/list", guard->inventory.params);

    guard->inventory.pages++;
    guard->inventory.asked_ms = clock_now_ms();
    requests_send(guard, request, ROLE_LIST);
    json_decref(request);
}

static void ask_from_the_start(struct guard *guard)
{
    json_object_del(guard->inventory.params, "cursor");
    guard->inventory.generation = guard->pinned.generation;
    pinned_doubt(&guard->pinned);
    ask(guard);
}

/* In the modern era it asks in the name of the call, since the list may depend on who asks. */
static void begin(struct guard *guard, const json_t *call)
{
    static const char *const keys[] = {META_PROTOCOL_VERSION, META_CLIENT_INFO,
                                       META_CLIENT_CAPABILITIES};
    struct inventory *inventory = &guard->inventory;
    const json_t *given = json_object_get(json_object_get(call, "params"), "_meta");
    json_t *meta = json_object();

    for (size_t i = 0; i < COUNT(keys); i++)
        json_object_set(meta, keys[i], json_object_get(given, keys[i]));
    inventory->params = json_pack("{sO*}", "_meta", json_object_size(meta) > 0 ? meta : NULL);
    inventory->is_running = true;
    inventory->pages = 0;
    json_decref(meta);
    ask_from_the_start(guard);
}

/* Forgets a request that is still open, so that a lost reply does not hold up later calls. */
static void stop(struct guard *guard)
{
    for (size_t i = guard->open_count; i-- > 0;)
        if (guard->open[i].id == NULL)
            requests_close(guard, &guard->open[i], "");
    guard->inventory.is_running = false;
    json_decref(guard->inventory.params);
    guard->inventory.params = NULL;
}

bool inventory_hold(struct guard *guard, const json_t *call, struct refusal *refusal)
{
    struct inventory *inventory = &guard->inventory;
    struct buffer text = {0};

    if (inventory->waiting_size > GUARD_MAX_MESSAGE || !rpc_dump(&text, call))
        return guard_refuse(refusal, GUARD_TOO_MANY, NULL,
                            "too much is waiting for the plugin to list its tools");
    json_array_append_new(inventory->waiting,
                          json_pack("[Oo]", json_object_get(call, "id"),
                                    json_stringn_nocheck(text.bytes, text.length)));
    inventory->waiting_size += text.length;
    buffer_free(&text);
    if (!inventory->is_running) {
        inventory->patience_ms = PATIENCE_MS;
    } else if (clock_now_ms() - inventory->asked_ms > inventory->patience_ms) {
        inventory->patience_ms *= 2;
        stop(guard);
    }
    if (!inventory->is_running)
        begin(guard, call);
    return true;
}

/* Removes a call from those that wait, and returns it. */
static json_t *take_waiting(struct inventory *inventory, size_t index)
{
    const json_t *text = json_array_get(json_array_get(inventory->waiting, index), 1);
    json_t *call =
        rpc_parse(json_string_value(text), json_string_length(text), RPC_KEEP_NUMBERS, NULL);

    inventory->waiting_size -= json_string_length(text);
    json_array_remove(inventory->waiting, index);
    return call;
}

static void finish(struct guard *guard)
{
    struct inventory *inventory = &guard->inventory;

    stop(guard);
    while (json_array_size(inventory->waiting) > 0) {
        json_t *call = take_waiting(inventory, 0);

        calls_take(guard, call, true);
        json_decref(call);
    }
}

void inventory_take_page(struct guard *guard, json_t *result, struct occasion occasion)
{
    struct inventory *inventory = &guard->inventory;
    json_t *cursor = json_object_get(result, "nextCursor");
    /* A plugin that answers without reading would have each of its cursors queued. */
    bool may_go_on = pinned_filter_page(guard, result, occasion) && inventory->pages < MAX_PAGES &&
                     guard->output[SIDE_PLUGIN].length <= GUARD_MAX_QUEUE;

    if (may_go_on && inventory->generation != guard->pinned.generation) {
        ask_from_the_start(guard);
    } else if (may_go_on && rpc_is_string(cursor)) {
        json_object_set(inventory->params, "cursor", cursor);
        ask(guard);
    } else {
        finish(guard);
    }
}

void inventory_cancel(struct guard *guard, const json_t *id)
{
    struct inventory *inventory = &guard->inventory;

    for (size_t i = 0; i < json_array_size(inventory->waiting); i++) {
        if (!json_equal(json_array_get(json_array_get(inventory->waiting, i), 0), id))
            continue;

        json_t *call = take_waiting(inventory, i);

        calls_abandon(guard, call);
        json_decref(call);
        if (json_array_size(inventory->waiting) == 0)
            stop(guard);
        return;
    }
}
