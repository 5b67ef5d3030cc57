/* What the SDK's files share: one client's session, and the call that is being answered.
 * Only the mcp_ names of mcp-plugin.h are global in the library. */
#pragma once

#include "mcp/lines.h"
#include "mcp/protocol.h"
#include "plugins/sdk/mcp-plugin.h"

#include <stdarg.h>

/* The client's two descriptors, which may or may not block. */
struct sdk_connection {
    int input;
    int output;
    struct rpc_reader reader;
    bool input_ended;
    bool output_ended;
    bool was_large; /* a message was large enough to leave the heap swollen */
    int error;      /* the errno of a failure other than the client's leaving */
};

/* A line that waits for its answer. */
struct sdk_queued {
    struct sdk_queued *next;
    json_t *message; /* for a line that could not be read: an object with at most its ID */
    json_t *error;   /* why it could not be read, or NULL */
    size_t size;
};

struct sdk_session {
    const struct mcp_server *server;
    struct sdk_connection connection;
    enum revision handshake; /* for requests that name no revision of their own */
    struct sdk_queued *first;
    struct sdk_queued *last;
    size_t waiting_size;
    struct mcp_call *running;
};

enum call_kind {
    CALL_TOOL,
    CALL_RESOURCE,
    CALL_PROMPT,
};

struct mcp_call {
    struct sdk_session *session;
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
    int64_t progress_time;
};

/* Gives a method's result, or NULL after sdk_refuse or when memory ran out. */
typedef json_t *sdk_method(struct mcp_call *call);

sdk_method sdk_tools_list, sdk_tools_call;
sdk_method sdk_resources_list, sdk_resources_list_templates, sdk_resources_read;
sdk_method sdk_prompts_list, sdk_prompts_get;

/* connection.c: reads once, and waits if there is nothing to read. */
void sdk_read(struct sdk_connection *connection);
/* Writes the message as one line, and steals the reference. NULL means that memory ran out. */
void sdk_send(struct sdk_connection *connection, json_t *message);
/* Gives back the memory that large messages took. */
void sdk_trim_memory(struct sdk_connection *connection);
/* Ends both directions for that errno. */
void sdk_disconnect(struct sdk_connection *connection, int error);

/* values.c: JSON strings, or NULL when memory runs out. Each byte that is not UTF-8 becomes U+FFFD,
 * and a NULL text gives NULL. */
json_t *sdk_mended(const char *text);
json_t *sdk_format(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
json_t *sdk_base64(const void *bytes, size_t size);
/* Whether the value is a whole number that a long long holds. JSON Schema counts 3.0 as one. */
bool sdk_is_whole(const json_t *value);

/* methods.c: the reply to one message; NULL if none is due, or after the connection has failed. */
json_t *sdk_answer(struct sdk_session *session, json_t *message);
json_t *sdk_error_reply(const struct sdk_session *session, json_t *id, json_t *error);
void sdk_notify(struct sdk_session *session, const char *method, json_t *params);
bool sdk_is_id(const json_t *value);

/* inbox.c: reads once and sorts the lines that came; takes the oldest; frees one. */
void sdk_inbox_receive(struct sdk_session *session);
struct sdk_queued *sdk_inbox_take(struct sdk_session *session);
void sdk_queued_free(struct sdk_queued *queued);
bool sdk_inbox_has_room(const struct sdk_session *session);

/* call.c: answers the call with a JSON-RPC error, and returns NULL. The first error stands. */
json_t *sdk_refuse(struct mcp_call *call, enum rpc_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Takes the name and the arguments of a tool or prompt from the request, or refuses. */
bool sdk_call_read_name_and_arguments(struct mcp_call *call);
/* Runs a handler, and says whether the call still deserves a result. */
bool sdk_call_run(struct mcp_call *call, enum call_kind kind, mcp_handler *handler);

/* fields.c */
struct sdk_fault {
    char text[512];
};
json_t *sdk_fields_schema(const struct mcp_field *fields);
bool sdk_fields_check(const struct mcp_field *fields, json_t *object, struct sdk_fault *fault);

/* Appends and steals the item. Without one it frees the list, and returns NULL from then on. */
static inline json_t *sdk_appended(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}
