/* Every method of both eras, and of the extension for tasks. What the guard does not know could be
 * another way to call a tool, so it does not pass. */
#include "jail/guard/guard.h"

#include "lib/base/strings.h"

#include <string.h>

enum {
    CALLER = 1 << SIDE_CALLER,
    PLUGIN = 1 << SIDE_PLUGIN,
    BOTH = CALLER | PLUGIN,
};

static const struct method methods[] = {
    {"tools/call", CALLER, FEATURE_NONE, ROLE_CALL},
    {"tools/list", CALLER, FEATURE_NONE, ROLE_LIST},
    {"initialize", CALLER, FEATURE_NONE, ROLE_HANDSHAKE},
    {"server/discover", CALLER, FEATURE_NONE, ROLE_HANDSHAKE},
    {"subscriptions/listen", CALLER, FEATURE_NONE, ROLE_LISTEN},
    {"completion/complete", CALLER, FEATURE_NONE, ROLE_COMPLETE},
    {"logging/setLevel", CALLER, FEATURE_NONE, ROLE_PLAIN},
    {"ping", BOTH, FEATURE_NONE, ROLE_PLAIN},
    {"resources/list", CALLER, FEATURE_RESOURCES, ROLE_PLAIN},
    {"resources/templates/list", CALLER, FEATURE_RESOURCES, ROLE_PLAIN},
    {"resources/read", CALLER, FEATURE_RESOURCES, ROLE_PLAIN},
    {"resources/subscribe", CALLER, FEATURE_RESOURCES, ROLE_PLAIN},
    {"resources/unsubscribe", CALLER, FEATURE_RESOURCES, ROLE_PLAIN},
    {"prompts/list", CALLER, FEATURE_PROMPTS, ROLE_PLAIN},
    {"prompts/get", CALLER, FEATURE_PROMPTS, ROLE_PLAIN},
    {"sampling/createMessage", PLUGIN, FEATURE_SAMPLING, ROLE_PLAIN},
    {"elicitation/create", PLUGIN, FEATURE_ELICITATION, ROLE_PLAIN},
    {"roots/list", PLUGIN, FEATURE_ROOTS, ROLE_PLAIN},
    {"tasks/get", BOTH, FEATURE_NONE, ROLE_PLAIN},
    {"tasks/result", BOTH, FEATURE_NONE, ROLE_PLAIN},
    {"tasks/list", BOTH, FEATURE_NONE, ROLE_PLAIN},
    {"tasks/cancel", BOTH, FEATURE_NONE, ROLE_PLAIN},
    {"tasks/update", CALLER, FEATURE_NONE, ROLE_PLAIN},
    {"notifications/initialized", CALLER, FEATURE_NONE, ROLE_PLAIN},
    {"notifications/cancelled", BOTH, FEATURE_NONE, ROLE_CANCEL},
    {"notifications/progress", BOTH, FEATURE_NONE, ROLE_PLAIN},
    {"notifications/message", PLUGIN, FEATURE_NONE, ROLE_PLAIN},
    {"notifications/subscriptions/acknowledged", PLUGIN, FEATURE_NONE, ROLE_PLAIN},
    {"notifications/tools/list_changed", PLUGIN, FEATURE_NONE, ROLE_LIST_CHANGED},
    {"notifications/resources/list_changed", PLUGIN, FEATURE_RESOURCES, ROLE_PLAIN},
    {"notifications/resources/updated", PLUGIN, FEATURE_RESOURCES, ROLE_PLAIN},
    {"notifications/prompts/list_changed", PLUGIN, FEATURE_PROMPTS, ROLE_PLAIN},
    {"notifications/elicitation/complete", PLUGIN, FEATURE_ELICITATION, ROLE_PLAIN},
    {"notifications/roots/list_changed", CALLER, FEATURE_ROOTS, ROLE_PLAIN},
    {"notifications/tasks/status", BOTH, FEATURE_NONE, ROLE_PLAIN},
    {"notifications/tasks", PLUGIN, FEATURE_NONE, ROLE_PLAIN},
};

const struct method *methods_find(const json_t *name)
{
    const char *text = rpc_c_string(name);

    for (size_t i = 0; text != NULL && i < COUNT(methods); i++)
        if (strcmp(text, methods[i].name) == 0)
            return &methods[i];
    return NULL;
}

static bool check(const struct guard *guard, enum side from, const struct method *method,
                  bool is_request, struct refusal *refusal)
{
    if (method == NULL || !(method->senders & 1U << from))
        return guard_refuse(refusal, RPC_METHOD_NOT_FOUND, NULL,
                            "the method is not one that MCP gives a %s",
                            from == SIDE_CALLER ? "client" : "server");
    if (string_starts_with(method->name, "notifications/") == is_request)
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL, "%s %s an ID", method->name,
                            is_request ? "cannot have" : "needs");
    if (guard->rules.withholds[method->feature])
        return withhold_refuse(refusal, method->feature);
    if (guard->is_tool_listing && from == SIDE_CALLER && is_request &&
        method->role != ROLE_HANDSHAKE && method->role != ROLE_LIST)
        return guard_refuse(refusal, RPC_METHOD_NOT_FOUND, NULL,
                            "this launch is only for listing the tools");
    return true;
}

const struct method *methods_admit(const struct guard *guard, enum side from, const json_t *message,
                                   struct refusal *refusal)
{
    const struct method *method = methods_find(json_object_get(message, "method"));
    bool is_request = json_object_get(message, "id") != NULL;

    return check(guard, from, method, is_request, refusal) ? method : NULL;
}
