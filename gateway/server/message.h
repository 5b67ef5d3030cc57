/* Parses and checks the JSON-RPC message in a POST. It changes no state, so it can be fuzzed
 * alone. */
#pragma once

#include "gateway/server/headers.h"
#include "lib/mcp/protocol.h"

enum handling {
    HANDLE_INITIALIZE,
    HANDLE_DISCOVER,
    HANDLE_LISTEN,
    HANDLE_PING,
    HANDLE_SET_LEVEL,
    HANDLE_SUBSCRIBE,
    HANDLE_UNSUBSCRIBE,
    HANDLE_LIST_TOOLS,
    HANDLE_FORWARD,
};

enum {
    ERA_LEGACY = 1,
    ERA_MODERN = 2,
};

struct method {
    const char *name;
    unsigned eras; /* of the clients that may use it */
    enum handling handling;
    const char *subject; /* the param that Mcp-Name repeats; only such a method can ask questions */
    bool is_cacheable;
};

/* `tree` is the caller's to release, whatever the outcome. The rest is borrowed from it. */
struct message {
    json_t *tree;
    enum rpc_kind kind;
    json_t *id;
    json_t *params;              /* may be NULL */
    json_t *meta;                /* may be NULL */
    const struct method *method; /* of a request */
    bool is_modern;
    const char *version; /* as the client wrote it; may be NULL */
    size_t memory_cost;  /* an estimate, in bytes */
};

bool message_read(const char *body, size_t size, const struct headers *headers,
                  struct message *message, struct failure *failure);

/* The log levels count from 0 for "debug". -1 for any other value. */
int message_log_level(const json_t *name);
const char *message_log_level_name(int level);

/* Estimates the bytes that it takes to keep a tree. SIZE_MAX if memory runs out. */
size_t message_memory_cost(const json_t *tree);
