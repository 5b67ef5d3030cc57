#include "lib/mcp/methods.h"

#include <string.h>

enum {
    CLIENT = RPC_FROM_CLIENT,
    SERVER = RPC_FROM_SERVER,
    LEGACY = RPC_IN_LEGACY,
    MODERN = RPC_IN_MODERN,
    ANY_ERA = LEGACY | MODERN,
    NOTIFICATION = RPC_IS_NOTIFICATION,
    PAGED = RPC_IS_PAGED,
    CACHEABLE = RPC_IS_CACHEABLE,
    TASKS = RPC_IS_FOR_TASKS,
};

/* clang-format off */
const struct rpc_method rpc_methods[METHOD_COUNT] = {
    [METHOD_TOOLS_CALL] = {"tools/call",
        .traits = CLIENT | ANY_ERA, .array_key = "content", .subject = "name"},
    [METHOD_TOOLS_LIST] = {"tools/list",
        .traits = CLIENT | ANY_ERA | PAGED | CACHEABLE, .array_key = "tools"},
    [METHOD_RESOURCES_READ] = {"resources/read", .traits = CLIENT | ANY_ERA | CACHEABLE,
        .feature = FEATURE_RESOURCES, .array_key = "contents", .subject = "uri"},
    [METHOD_RESOURCES_LIST] = {"resources/list", .traits = CLIENT | ANY_ERA | PAGED | CACHEABLE,
        .feature = FEATURE_RESOURCES, .array_key = "resources"},
    [METHOD_RESOURCES_TEMPLATES_LIST] = {"resources/templates/list", .traits = CLIENT | ANY_ERA | PAGED | CACHEABLE,
        .feature = FEATURE_RESOURCES, .array_key = "resourceTemplates"},
    [METHOD_PROMPTS_GET] = {"prompts/get", .traits = CLIENT | ANY_ERA,
        .feature = FEATURE_PROMPTS, .array_key = "messages", .subject = "name"},
    [METHOD_PROMPTS_LIST] = {"prompts/list", .traits = CLIENT | ANY_ERA | PAGED | CACHEABLE,
        .feature = FEATURE_PROMPTS, .array_key = "prompts"},
    [METHOD_COMPLETION_COMPLETE] = {"completion/complete", .traits = CLIENT | ANY_ERA},
    [METHOD_INITIALIZE] = {"initialize", .traits = CLIENT | LEGACY},
    [METHOD_PING] = {"ping", .traits = CLIENT | SERVER | LEGACY},
    [METHOD_LOGGING_SET_LEVEL] = {"logging/setLevel", .traits = CLIENT | LEGACY},
    [METHOD_RESOURCES_SUBSCRIBE] = {"resources/subscribe",
        .traits = CLIENT | LEGACY, .feature = FEATURE_RESOURCES},
    [METHOD_RESOURCES_UNSUBSCRIBE] = {"resources/unsubscribe",
        .traits = CLIENT | LEGACY, .feature = FEATURE_RESOURCES},
    [METHOD_SERVER_DISCOVER] = {"server/discover", .traits = CLIENT | MODERN | CACHEABLE},
    [METHOD_SUBSCRIPTIONS_LISTEN] = {"subscriptions/listen", .traits = CLIENT | MODERN},
    [METHOD_SAMPLING_CREATE_MESSAGE] = {"sampling/createMessage",
        .traits = SERVER | ANY_ERA, .feature = FEATURE_SAMPLING},
    [METHOD_ELICITATION_CREATE] = {"elicitation/create",
        .traits = SERVER | ANY_ERA, .feature = FEATURE_ELICITATION},
    [METHOD_ROOTS_LIST] = {"roots/list",
        .traits = SERVER | ANY_ERA, .feature = FEATURE_ROOTS, .array_key = "roots"},
    [METHOD_TASKS_GET] = {"tasks/get", .traits = CLIENT | SERVER | ANY_ERA | TASKS},
    [METHOD_TASKS_RESULT] = {"tasks/result", .traits = CLIENT | SERVER | LEGACY | TASKS},
    [METHOD_TASKS_LIST] = {"tasks/list", .traits = CLIENT | SERVER | LEGACY | TASKS},
    [METHOD_TASKS_CANCEL] = {"tasks/cancel", .traits = CLIENT | SERVER | ANY_ERA | TASKS},
    [METHOD_TASKS_UPDATE] = {"tasks/update", .traits = CLIENT | MODERN | TASKS},
    [NOTIFY_INITIALIZED] = {"notifications/initialized", .traits = CLIENT | LEGACY | NOTIFICATION},
    [NOTIFY_CANCELLED] = {"notifications/cancelled",
        .traits = CLIENT | SERVER | ANY_ERA | NOTIFICATION},
    [NOTIFY_PROGRESS] = {"notifications/progress",
        .traits = CLIENT | SERVER | ANY_ERA | NOTIFICATION},
    [NOTIFY_MESSAGE] = {"notifications/message", .traits = SERVER | ANY_ERA | NOTIFICATION},
    [NOTIFY_SUBSCRIPTIONS_ACKNOWLEDGED] = {"notifications/subscriptions/acknowledged",
        .traits = SERVER | MODERN | NOTIFICATION},
    [NOTIFY_TOOLS_LIST_CHANGED] = {"notifications/tools/list_changed",
        .traits = SERVER | ANY_ERA | NOTIFICATION},
    [NOTIFY_RESOURCES_LIST_CHANGED] = {"notifications/resources/list_changed",
        .traits = SERVER | ANY_ERA | NOTIFICATION, .feature = FEATURE_RESOURCES},
    [NOTIFY_RESOURCES_UPDATED] = {"notifications/resources/updated",
        .traits = SERVER | ANY_ERA | NOTIFICATION, .feature = FEATURE_RESOURCES},
    [NOTIFY_PROMPTS_LIST_CHANGED] = {"notifications/prompts/list_changed",
        .traits = SERVER | ANY_ERA | NOTIFICATION, .feature = FEATURE_PROMPTS},
    [NOTIFY_ELICITATION_COMPLETE] = {"notifications/elicitation/complete",
        .traits = SERVER | ANY_ERA | NOTIFICATION, .feature = FEATURE_ELICITATION},
    [NOTIFY_ROOTS_LIST_CHANGED] = {"notifications/roots/list_changed",
        .traits = CLIENT | LEGACY | NOTIFICATION, .feature = FEATURE_ROOTS},
    [NOTIFY_TASKS_STATUS] = {"notifications/tasks/status",
        .traits = CLIENT | SERVER | LEGACY | NOTIFICATION | TASKS},
    [NOTIFY_TASKS] = {"notifications/tasks", .traits = SERVER | MODERN | NOTIFICATION | TASKS},
};
/* clang-format on */

const struct rpc_method *rpc_method_named(const char *name)
{
    for (size_t id = 0; name != NULL && id < METHOD_COUNT; id++)
        if (strcmp(name, rpc_methods[id].name) == 0)
            return &rpc_methods[id];
    return NULL;
}

const struct rpc_method *rpc_method_of(const json_t *message)
{
    return rpc_method_named(rpc_c_string(json_object_get(message, "method")));
}

enum rpc_method_id rpc_method_id(const struct rpc_method *method)
{
    return method == NULL ? METHOD_COUNT : (enum rpc_method_id)(method - rpc_methods);
}

bool rpc_method_has(const struct rpc_method *method, unsigned traits)
{
    return method != NULL && (method->traits & traits) == traits;
}
