/* What the SDK's files share: one client's session, and the call that is being answered.
 * Only the mcp_ names of mcp-plugin.h are global in the library.
 *
 * The SDK's own code runs with the session locked. The lock is released while a handler runs and
 * while a thread waits, so an mcp_ function takes it before it touches the session. Only the thread
 * that serves reads from the client. */
#pragma once

#include "lib/mcp/message.h"
#include "plugins/sdk/mcp-plugin.h"

#include <pthread.h>
#include <stdarg.h>
#include <sys/queue.h>

/* The client's two descriptors, which may or may not block. */
struct sdk_connection {
    int input;
    int output;
    struct rpc_reader reader;
    bool input_ended;
    bool output_ended;
    bool was_large; /* a message was large enough that the heap should be trimmed */
    int error;      /* the errno of a failure other than the client's leaving */
};

/* A line that waits for its answer. */
struct sdk_queued {
    struct sdk_queued *next;
    struct rpc_message message; /* also one with a fault, which is answered with an error */
    bool is_cancelled;
    size_t size;
};

struct sdk_session {
    LIST_ENTRY(sdk_session) link;
    pthread_mutex_t lock;
    const struct mcp_server *server;
    struct sdk_connection connection;
    enum revision handshake; /* for requests that name no revision of their own */
    struct sdk_queued *first;
    struct sdk_queued *last;
    size_t waiting_size;
    LIST_HEAD(, mcp_call) calls; /* that are being answered */
    unsigned workers;
    int worker_ended; /* an eventfd, or -1 if calls do not run side by side */

    /* What a legacy client has said. NULL and false until then. */
    json_t *client_capabilities;
    bool is_initialized;
    enum mcp_level log_level;
    json_t *subscribed; /* its keys are URIs */
    json_int_t last_request_id;

    json_t *streams; /* each open subscriptions/listen, as {"id", "notifications"}; or NULL */
};

enum call_kind {
    CALL_LIST, /* also while the row for any other kind is sought */
    CALL_TOOL,
    CALL_RESOURCE,
    CALL_PROMPT,
    CALL_COMPLETION,
};

struct sdk_fault {
    char text[512];
};

/* A pass over the server's tools, resources or prompts: first the rows of its table, then those
 * that a `more_` handler offers. It either lists them all or looks for the one that a request
 * names. */
struct sdk_row_scan {
    enum mcp_list list;
    bool is_open;
    bool of_templates;
    json_t *rows;  /* an array if they are being listed */
    json_t *names; /* of the tools listed so far */

    const char *completed; /* the argument for which a completion is sought, or NULL */
    bool is_found;
    mcp_handler *run;
    struct sdk_fault fault; /* of the arguments; empty if they fit */
    json_t *result_schema;
    bool has_result_fields;
    json_t *detail; /* a resource's MIME type, a prompt's description or an argument's choices */
};

struct mcp_call {
    LIST_ENTRY(mcp_call) link;
    int wake; /* an eventfd on a worker's thread; -1 on the one that serves */
    struct sdk_session *session;
    enum revision revision;
    json_t *id; /* these four are borrowed from the request */
    json_t *params;
    json_t *meta;
    const char *subject;

    struct sdk_row_scan scan;
    enum call_kind kind;
    json_t *arguments;
    const char *mime_type;
    enum mcp_role speaker;
    json_t *content;
    json_t *structured;
    json_t *tool_failure;
    json_t *error;     /* a JSON-RPC error, which is sent in place of any result */
    bool is_cancelled; /* or gets no reply now for another reason */
    size_t suggestions;

    json_t *answers;        /* to its server requests, by their keys */
    json_t *input_requests; /* that a modern client has yet to answer */
    json_int_t awaited;     /* the ID of the request that is out to a legacy client, or 0 */
    json_t *response;       /* that client's whole message */

    double progress;
    unsigned long progress_count;
    int64_t progress_time;
};

/* Gives a method's result, or NULL after sdk_refuse or when memory ran out. */
typedef json_t *sdk_method(struct mcp_call *call);

sdk_method sdk_tools_list, sdk_tools_call;
sdk_method sdk_resources_list, sdk_resources_list_templates, sdk_resources_read;
sdk_method sdk_prompts_list, sdk_prompts_get;
sdk_method sdk_complete, sdk_set_log_level;
sdk_method sdk_listen, sdk_subscribe, sdk_unsubscribe;

/* connection.c: reads once, and waits if there is nothing to read. */
void sdk_read(struct sdk_session *session);
/* Writes the message as one line, and steals the reference. NULL means that memory ran out. */
void sdk_send(struct sdk_connection *connection, json_t *message);
/* Gives back the memory that large messages took. */
void sdk_trim_memory(struct sdk_connection *connection);
/* Ends both directions for that errno. */
void sdk_disconnect(struct sdk_connection *connection, int error);

/* values.c: JSON strings, or NULL when memory runs out. Each byte that is not UTF-8 becomes U+FFFD,
 * and a NULL text gives NULL. */
json_t *sdk_utf8_string(const char *text);
json_t *sdk_format(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
json_t *sdk_base64(const void *bytes, size_t size);
/* Whether the value is a whole number that a long long holds. JSON Schema counts 3.0 as one. */
bool sdk_is_whole(const json_t *value);

/* methods.c: the reply to one message; NULL if none is due, or after the connection has failed.
 * `wake` becomes the call's. */
json_t *sdk_answer(struct sdk_session *session, const struct rpc_message *message, int wake);
/* Whether the answer may run one of the plugin's handlers. */
bool sdk_needs_handler(const struct mcp_server *server, const struct rpc_message *message);
void sdk_notify(struct sdk_session *session, enum rpc_method_id method, json_t *params);
bool sdk_is_id(const json_t *value);

/* inbox.c: reads once and queues the messages that came; removes the oldest; frees one. */
void sdk_inbox_receive(struct sdk_session *session);
struct sdk_queued *sdk_inbox_pop(struct sdk_session *session);
void sdk_queued_free(struct sdk_queued *queued);
bool sdk_inbox_has_room(const struct sdk_session *session);

/* call.c: answers the call with a JSON-RPC error, and returns NULL. The first error stands. */
json_t *sdk_refuse(struct mcp_call *call, enum rpc_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Takes the name and the arguments of a tool or prompt from the request, or refuses. */
bool sdk_call_read_name_and_arguments(struct mcp_call *call);
/* Runs a handler, and says whether a result is due: false if the call failed, was cancelled or
 * needs input. */
bool sdk_call_run(struct mcp_call *call, enum call_kind kind, mcp_handler *handler);
/* Offers each row of a list to call->scan, and says whether the call may go on. */
bool sdk_call_scan_rows(struct mcp_call *call, enum mcp_list list);
/* Whether a row of that list is wanted now. Offering one at any other time fails the call. */
bool sdk_call_accepts_row(struct mcp_call *call, enum mcp_list list);
void sdk_call_cancel(struct mcp_call *call);
void sdk_call_free(struct mcp_call *call);

/* waiting.c: one poll(2) on a descriptor that also ends when the client writes or leaves. Says
 * whether the descriptor is ready. */
bool sdk_poll_call(struct mcp_call *call, int descriptor, short events, int milliseconds);
/* Ends a worker's sdk_poll_call. */
void sdk_wake(const struct mcp_call *call);

/* workers.c: calls that run side by side. */
bool sdk_worker_start(struct sdk_session *session, struct sdk_queued *queued);
/* Waits until a worker has ended or the client has written. */
void sdk_workers_await(struct sdk_session *session);

/* server_requests.c: reads a modern client's answers from earlier rounds, or refuses. */
bool sdk_server_requests_resume(struct mcp_call *call);
/* The result that asks for what is still unanswered. */
json_t *sdk_server_requests_result(struct mcp_call *call);
/* Hands a legacy client's response to the call that awaits it, if any does. */
void sdk_server_requests_deliver_reply(struct sdk_session *session,
                                       const struct rpc_message *message);

/* changes.c: a session gets change notifications while it is registered. Call these two without the
 * session's lock. */
void sdk_changes_register(struct sdk_session *session);
void sdk_changes_unregister(struct sdk_session *session);
void sdk_changes_cancel(struct sdk_session *session, const json_t *id);

/* tools.c: says on standard error what is wrong with the table, and whether it can be served. */
bool sdk_tools_check(const struct mcp_tool *tools);

/* schema.c: whether a value fits a JSON Schema. */
bool sdk_schema_check(json_t *schema, json_t *value, struct sdk_fault *fault);

/* schema_parts.c: what a $ref means. NULL if that is in another document, which is never fetched.
 */
json_t *sdk_schema_resolve(json_t *root, const json_t *reference);
/* A keyword of the schema that the check has to pass over, or NULL. */
const char *sdk_schema_find_unchecked(json_t *schema);

/* compare.c: an order of all values, in which 1 and 1.0 are the same. */
int sdk_compare(json_t *one, json_t *other);
/* Whether no two items are the same. False also if memory ran out. */
bool sdk_is_unique(const json_t *array);
long double sdk_exact_number(const json_t *value);
/* The bytes of a string, the items of an array or the members of an object; otherwise 0. */
size_t sdk_size_of(const json_t *value);

/* pattern.c: a JSON Schema's regular expression. */
enum sdk_match {
    SDK_MATCHES,
    SDK_DIFFERS,
    SDK_UNUSABLE,
};
enum sdk_match sdk_pattern_match(const char *pattern, const char *text, size_t length);

/* fields.c */
/* Adds to the fault's text, and returns false for the caller to return in turn. */
bool sdk_add_fault(struct sdk_fault *fault, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
json_t *sdk_field_choices(const struct mcp_field *field);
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
