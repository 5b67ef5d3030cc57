/* What the SDK's files share: one client's session, and the call that is being answered. */
#pragma once

#include "plugins/sdk/mcp-plugin.h"
#include "plugins/sdk/stream.h"
#include "plugins/sdk/text.h"

#define META_PREFIX "io.modelcontextprotocol/"

enum revision {
    REVISION_2024_11_05,
    REVISION_2025_03_26,
    REVISION_2025_06_18,
    REVISION_2025_11_25,
    REVISION_2026_07_28,
    LAST_WITH_HANDSHAKE = REVISION_2025_11_25,
    LATEST_REVISION = REVISION_2026_07_28,
};

enum error_code {
    ERROR_PARSE = -32700,
    ERROR_INVALID_REQUEST = -32600,
    ERROR_METHOD_NOT_FOUND = -32601,
    ERROR_INVALID_PARAMS = -32602,
    ERROR_INTERNAL = -32603,
    ERROR_UNSUPPORTED_VERSION = -32022,
    ERROR_NO_SUCH_RESOURCE = -32002, /* only in revisions with a handshake */
};

/* A line that waits for its answer. */
struct letter {
    struct letter *next;
    json_t *message; /* for a line that could not be read: an object with at most its ID */
    json_t *error;   /* why it could not be read, or NULL */
    size_t size;
};

struct session {
    const struct mcp_server *server;
    struct mcp_stream stream;
    enum revision handshake; /* for requests that name no revision of their own */
    struct letter *first;
    struct letter *last;
    size_t waiting_size;
    struct mcp_call *running;
};

enum call_kind {
    CALL_TOOL,
    CALL_RESOURCE,
    CALL_PROMPT,
};

struct mcp_call {
    struct session *session;
    enum revision revision;
    json_t *id; /* these four are borrowed from the request */
    json_t *params;
    json_t *meta;
    const char *subject;

    enum call_kind kind;
    json_t *arguments;
    const char *mime_type;
    enum mcp_role speaker;
    json_t *content;
    json_t *structured;
    json_t *tool_failure;
    json_t *error; /* a JSON-RPC error, which outranks any result */
    bool is_cancelled;

    double progress;
    unsigned long progress_count;
    long long progress_time;
};

/* Gives a method's result, or NULL after mcp_refuse or when memory ran out. */
typedef json_t *mcp_method(struct mcp_call *call);

mcp_method mcp_tools_list, mcp_tools_call;
mcp_method mcp_resources_list, mcp_resources_list_templates, mcp_resources_read;
mcp_method mcp_prompts_list, mcp_prompts_get;

/* methods.c: the reply to one message; NULL if none is due, or after the stream has failed. */
json_t *mcp_answer(struct session *session, json_t *message);
json_t *mcp_error_reply(const struct session *session, json_t *id, json_t *error);
void mcp_notify(struct session *session, const char *method, json_t *params);
bool mcp_is_id(const json_t *value);

/* inbox.c: reads once and sorts the lines that came; takes the oldest letter; frees one. */
void mcp_inbox_receive(struct session *session);
struct letter *mcp_inbox_take(struct session *session);
void mcp_letter_free(struct letter *letter);
bool mcp_inbox_has_room(const struct session *session);

/* call.c: answers the call with a JSON-RPC error, and returns NULL. The first error stands. */
json_t *mcp_refuse(struct mcp_call *call, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Takes the name and the arguments of a tool or prompt from the request, or refuses. */
bool mcp_call_read_name_and_arguments(struct mcp_call *call);
/* Runs a handler, and says whether the call still deserves a result. */
bool mcp_call_run(struct mcp_call *call, enum call_kind kind, mcp_handler *handler);

/* fields.c */
struct mcp_fault {
    char text[512];
};
json_t *mcp_fields_schema(const struct mcp_field *fields);
bool mcp_fields_check(const struct mcp_field *fields, json_t *object, struct mcp_fault *fault);

/* Appends and steals the item. Without one it frees the list, and returns NULL from then on. */
static inline json_t *mcp_appended(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}
