#include "jail/guard/guard.h"

#include <string.h>

/* Puts the caller's own ID in the place of ours. False if the member names no open subscription. */
static bool restore_subscription(const struct guard *guard, json_t *object, const char *key)
{
    const struct open_request *request =
        requests_find_by_plugin_id(guard, json_object_get(object, key));

    return request != NULL && request->role == ROLE_LISTEN &&
           json_object_set(object, key, request->id) == 0;
}

/* False for what belongs to a subscription that has ended, since our ID could be another's. */
static bool restore_meta(const struct guard *guard, const json_t *body)
{
    json_t *meta = json_object_get(body, "_meta");

    return json_object_get(meta, META_SUBSCRIPTION_ID) == NULL ||
           restore_subscription(guard, meta, META_SUBSCRIPTION_ID);
}

/* A plugin cancels a request of its own in the legacy era, and a subscription in the modern. */
static bool take_cancellation(struct guard *guard, json_t *params)
{
    const json_t *id = json_object_get(params, "requestId");
    struct open_request *request = requests_find_by_plugin_id(guard, id);

    if (requests_close_question(guard, id))
        return true;
    /* It stays open, for the result that may follow. */
    return request != NULL && restore_subscription(guard, params, "requestId");
}

static bool take_method(struct guard *guard, json_t *message, struct refusal *refusal)
{
    const struct method *method = methods_admit(guard, SIDE_PLUGIN, message, refusal);
    json_t *params = json_object_get(message, "params");
    const json_t *id = json_object_get(message, "id");

    if (method == NULL || !withhold_check_demands(&guard->rules, message, refusal))
        return false;
    if (id != NULL && !requests_open_question(guard, id, refusal))
        return false;
    if (method->role == ROLE_LIST_CHANGED) {
        guard->pinned.generation++;
        pinned_doubt(&guard->pinned);
    }
    if (restore_meta(guard, params) &&
        (method->role != ROLE_CANCEL || take_cancellation(guard, params)))
        guard_send(guard, SIDE_CALLER, message);
    return true;
}

static bool filter_result(struct guard *guard, const struct open_request *request, json_t *result,
                          struct refusal *refusal)
{
    if (guard->is_tool_listing)
        return true;
    if (request->role == ROLE_HANDSHAKE) {
        withhold_capabilities(&guard->rules, json_object_get(result, "capabilities"));
        pinned_filter_instructions(guard, result);
    }
    if (request->role == ROLE_LIST && !pinned_filter_page(guard, result, request->occasion))
        return guard_refuse(refusal, RPC_INTERNAL_ERROR, NULL, "its list of tools is no array");
    return true;
}

/* Ends a request of the guard's own. */
static void give_to_inventory(struct guard *guard, struct open_request *request, json_t *result)
{
    const struct occasion occasion = request->occasion;

    requests_close(guard, request, "");
    inventory_take_page(guard, result, occasion);
}

/* A reply may cross a cancellation, so one to no open request is dropped without a word. */
static bool take_reply(struct guard *guard, json_t *message, struct refusal *refusal)
{
    struct open_request *request =
        requests_find_by_plugin_id(guard, json_object_get(message, "id"));
    json_t *result = json_object_get(message, "result");

    if (request == NULL)
        return json_is_integer(json_object_get(message, "id")) ||
               guard_refuse(refusal, RPC_INTERNAL_ERROR, NULL, "a reply has no request's ID");
    if (request->id == NULL) {
        give_to_inventory(guard, request, result);
        return true;
    }
    if (!withhold_check_demands(&guard->rules, message, refusal))
        return false;
    if (result != NULL && !filter_result(guard, request, result, refusal))
        return false;
    restore_meta(guard, result);
    json_object_set(message, "id", request->id);
    guard_send(guard, SIDE_CALLER, message);

    bool has_failed = result == NULL || json_is_true(json_object_get(result, "isError"));

    requests_close(guard, request, has_failed ? "error" : "ok");
    return true;
}

static void fail_request(struct guard *guard, struct open_request *request,
                         const struct refusal *cause)
{
    struct refusal refusal;

    if (request->id == NULL) {
        give_to_inventory(guard, request, NULL);
        return;
    }
    guard_refuse(&refusal, RPC_INTERNAL_ERROR, cause->rule,
                 "the plugin's reply was stopped: %.900s", cause->text);
    guard_send_refusal(guard, SIDE_CALLER, request->id, &refusal);
    requests_close(guard, request, "error");
}

/* Tells a message that is too large or broken from a stray printf. */
static bool was_meant_as_message(const struct rpc_line *line)
{
    static const char mark[] = "\"jsonrpc\"";

    return line->text == NULL || (line->length > 0 && line->text[0] == '{' &&
                                  memmem(line->text, line->length, mark, strlen(mark)) != NULL);
}

/* A message that cannot be read may be the reply to any request. */
static void fail_all(struct guard *guard, const struct refusal *cause)
{
    for (size_t i = guard->open_count; i-- > 0;)
        if (guard->open[i].role != ROLE_LISTEN)
            fail_request(guard, &guard->open[i], cause);
}

/* Leaves nobody waiting for what was stopped. */
static void answer(struct guard *guard, const json_t *message, const struct refusal *refusal)
{
    json_t *id = json_object_get(message, "id");
    struct open_request *request = requests_find_by_plugin_id(guard, id);

    if (json_object_get(message, "method") == NULL && request != NULL)
        fail_request(guard, request, refusal);
    else if (rpc_classify(message) == RPC_REQUEST)
        guard_send_refusal(guard, SIDE_PLUGIN, id, refusal);
}

static bool take(struct guard *guard, json_t *message, struct refusal *refusal)
{
    return json_object_get(message, "method") != NULL ? take_method(guard, message, refusal)
                                                      : take_reply(guard, message, refusal);
}

void from_plugin(struct guard *guard, const struct rpc_line *line)
{
    struct refusal refusal;
    json_t *message;

    if (!message_read(line, &message, &refusal) || !take(guard, message, &refusal)) {
        guard_record_blocked(guard, SIDE_PLUGIN, message, &refusal);
        if (message != NULL)
            answer(guard, message, &refusal);
        else if (was_meant_as_message(line))
            fail_all(guard, &refusal);
    }
    json_decref(message);
}
