/* The one table of MCP's methods: those of both eras, and of the extension for tasks. A program
 * that treats some methods specially goes by rpc_method_id, never by their names. */
#pragma once

#include "lib/mcp/json.h"
#include "lib/policy/feature.h"

enum rpc_method_id {
    METHOD_TOOLS_CALL,
    METHOD_TOOLS_LIST,
    METHOD_RESOURCES_READ,
    METHOD_RESOURCES_LIST,
    METHOD_RESOURCES_TEMPLATES_LIST,
    METHOD_PROMPTS_GET,
    METHOD_PROMPTS_LIST,
    METHOD_COMPLETION_COMPLETE,
    METHOD_INITIALIZE,
    METHOD_PING,
    METHOD_LOGGING_SET_LEVEL,
    METHOD_RESOURCES_SUBSCRIBE,
    METHOD_RESOURCES_UNSUBSCRIBE,
    METHOD_SERVER_DISCOVER,
    METHOD_SUBSCRIPTIONS_LISTEN,
    METHOD_SAMPLING_CREATE_MESSAGE,
    METHOD_ELICITATION_CREATE,
    METHOD_ROOTS_LIST,
    METHOD_TASKS_GET,
    METHOD_TASKS_RESULT,
    METHOD_TASKS_LIST,
    METHOD_TASKS_CANCEL,
    METHOD_TASKS_UPDATE,
    NOTIFY_INITIALIZED,
    NOTIFY_CANCELLED,
    NOTIFY_PROGRESS,
    NOTIFY_MESSAGE,
    NOTIFY_SUBSCRIPTIONS_ACKNOWLEDGED,
    NOTIFY_TOOLS_LIST_CHANGED,
    NOTIFY_RESOURCES_LIST_CHANGED,
    NOTIFY_RESOURCES_UPDATED,
    NOTIFY_PROMPTS_LIST_CHANGED,
    NOTIFY_ELICITATION_COMPLETE,
    NOTIFY_ROOTS_LIST_CHANGED,
    NOTIFY_TASKS_STATUS,
    NOTIFY_TASKS,
    METHOD_COUNT,
};

enum rpc_method_trait {
    RPC_FROM_CLIENT = 1 << 0,
    RPC_FROM_SERVER = 1 << 1,
    RPC_IN_LEGACY = 1 << 2,
    RPC_IN_MODERN = 1 << 3,
    RPC_IS_NOTIFICATION = 1 << 4,
    RPC_IS_PAGED = 1 << 5,     /* takes a cursor, and may return the next */
    RPC_IS_CACHEABLE = 1 << 6, /* in the modern era, its result has ttlMs and cacheScope */
    RPC_IS_FOR_TASKS = 1 << 7,
};

struct rpc_method {
    const char *name;
    unsigned traits;       /* a set of rpc_method_trait */
    enum feature feature;  /* which `withhold` stops it */
    const char *array_key; /* the array in its result, or NULL */
    /* The param that names the tool, resource or prompt, or NULL. Only a request with a subject
     * can be answered with a demand for input. */
    const char *subject;
};

extern const struct rpc_method rpc_methods[METHOD_COUNT];

/* These give NULL for a name that MCP does not define. The name may be NULL. */
const struct rpc_method *rpc_method_named(const char *name);
const struct rpc_method *rpc_method_of(const json_t *message);

/* METHOD_COUNT for NULL. */
enum rpc_method_id rpc_method_id(const struct rpc_method *method);

/* Whether the method, which may be NULL, has all of those traits. */
bool rpc_method_has(const struct rpc_method *method, unsigned traits);
