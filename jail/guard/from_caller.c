#include "jail/guard/guard.h"

/* A cancellation may cross the reply, so one for no open request is no fault. */
static void cancel(struct guard *guard, json_t *message)
{
    json_t *params = json_object_get(message, "params");
    const json_t *id = json_object_get(params, "requestId");
    struct open_request *request = requests_find_by_caller_id(guard, id);

    if (request == NULL) {
        inventory_cancel(guard, id);
        return;
    }
    json_object_set_new(params, "requestId", json_integer(request->number));
    guard_send(guard, SIDE_PLUGIN, message);
    requests_close(guard, request, "cancelled");
}

static bool take_reply(struct guard *guard, const json_t *message, struct refusal *refusal)
{
    if (!requests_close_question(guard, json_object_get(message, "id")))
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL, "a reply answers no open request");
    guard_send(guard, SIDE_PLUGIN, message);
    return true;
}

static bool take(struct guard *guard, json_t *message, struct refusal *refusal)
{
    if (json_object_get(message, "method") == NULL)
        return take_reply(guard, message, refusal);

    const struct method *method = methods_admit(guard, SIDE_CALLER, message, refusal);
    json_t *params = json_object_get(message, "params");

    if (method == NULL)
        return false;
    if (method->role == ROLE_CALL) {
        calls_take(guard, message, false);
        return true;
    }
    if (!withhold_from_request(&guard->rules, method->role, params, refusal))
        return false;
    if (method->role == ROLE_CANCEL)
        cancel(guard, message);
    else if (json_object_get(message, "id") == NULL)
        guard_send(guard, SIDE_PLUGIN, message);
    else if (requests_have_room(guard, refusal))
        requests_send(guard, message, method->role);
    else
        return false;
    return true;
}

/* JSON-RPC answers neither a notification nor a reply, and all else even without an ID. */
static void answer(struct guard *guard, const json_t *message, const struct refusal *refusal)
{
    json_t *id = json_object_get(message, "id");
    bool has_method = json_object_get(message, "method") != NULL;
    bool is_reply = json_object_get(message, "result") || json_object_get(message, "error");

    if (has_method ? id == NULL : is_reply)
        return;
    guard_send_refusal(guard, SIDE_CALLER, rpc_is_string(id) || rpc_is_number(id) ? id : NULL,
                       refusal);
}

void from_caller(struct guard *guard, const struct rpc_line *line)
{
    struct refusal refusal;
    json_t *message;

    if (!message_read(line, &message, &refusal) || !take(guard, message, &refusal)) {
        guard_record_blocked(guard, SIDE_CALLER, message, &refusal);
        answer(guard, message, &refusal);
    }
    json_decref(message);
}
