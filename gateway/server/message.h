/* One POST, read and checked. Nothing here has an effect, so it can be fuzzed by itself. */
#pragma once

#include "gateway/server/failure.h"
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

struct headers {
    const char *(*find)(const void *context, const char *name);
    const void *context;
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
    size_t weight;       /* about the memory that it takes */
};

bool message_read(const char *body, size_t size, const struct headers *headers,
                  struct message *message, struct failure *failure);

/* The log levels count from 0 for "debug". -1 for any other value. */
int message_log_level(const json_t *name);
const char *message_log_level_name(int level);

/* Notes in `rules`, an object, which arguments of these tools a modern client repeats in headers.
 */
void message_learn_mirrors(json_t *rules, const json_t *tools);

/* Checks the Mcp-Param headers of a tools/call. */
bool message_check_mirrors(const struct message *message, const json_t *rules,
                           const struct headers *headers, struct failure *failure);

/* About how much memory it takes to keep a tree, or SIZE_MAX if that cannot be told. */
size_t message_weigh(const json_t *tree);
