/* A handler's requests to the client: elicitation, sampling and roots. A legacy client gets a
 * request, and the handler waits. A modern one gets them in an input_required result, and repeats
 * the call with the answers.
 *
 * Answers of earlier rounds travel in requestState, so the plugin keeps nothing and may be
 * restarted meanwhile. That state needs no signature: it holds only what the client said, and each
 * answer is checked again. Its digest keeps an answer from being applied to another call in error.
 */
#include "lib/base/problem.h"
#include "plugins/sdk/sdk.h"

#include <inttypes.h>
#include <string.h>

static const struct kind {
    enum rpc_method_id method;
    const char *capability;
    const char *member; /* that every answer has */
} kinds[] = {
    {METHOD_ELICITATION_CREATE, "elicitation", "action"},
    {METHOD_SAMPLING_CREATE_MESSAGE, "sampling", "content"},
    {METHOD_ROOTS_LIST, "roots", "roots"},
};

enum {
    DIGEST_SIZE = 17
};

/* FNV-1a */
static int add_to_digest(const char *bytes, size_t size, void *context)
{
    uint64_t *digest = context;
    for (size_t i = 0; i < size; i++)
        *digest = (*digest ^ (unsigned char)bytes[i]) * 0x100000001b3;
    return 0;
}

static void digest_of(const struct mcp_call *call, char text[static DIGEST_SIZE])
{
    uint64_t digest = 0xcbf29ce484222325 + call->kind;
    add_to_digest(call->subject, strlen(call->subject), &digest);
    json_dump_callback(call->arguments, add_to_digest, &digest, JSON_SORT_KEYS);
    (void)snprintf(text, DIGEST_SIZE, "%016" PRIx64, digest);
}

bool sdk_server_requests_resume(struct mcp_call *call)
{
    const json_t *text = json_object_get(call->params, "requestState");
    if (!text || json_is_null(text) || revision_is_legacy(call->revision))
        return true;
    char digest[DIGEST_SIZE];
    digest_of(call, digest);
    json_t *state = json_is_string(text)
                        ? rpc_parse(json_string_value(text), json_string_length(text), 0, NULL)
                        : NULL;
    json_t *answers = json_object_get(state, "answers");
    if (rpc_equals(json_object_get(state, "call"), digest) && json_is_object(answers))
        call->answers = json_incref(answers);
    else
        sdk_refuse(call, RPC_INVALID_PARAMS, "requestState is damaged, or is another call's");
    json_decref(state);
    return call->answers;
}

json_t *sdk_server_requests_result(struct mcp_call *call)
{
    char digest[DIGEST_SIZE];
    digest_of(call, digest);
    json_t *state = json_pack("{s:s, s:O}", "call", digest, "answers", call->answers);
    struct buffer text = {0};
    json_t *result = rpc_dump(&text, state)
                         ? json_pack("{s:O, s:s}", "inputRequests", call->input_requests,
                                     "requestState", text.bytes)
                         : NULL;
    buffer_free(&text);
    json_decref(state);
    return result;
}

/* A new reference. A reply that is damaged counts as an error, so that its call does not wait on.
 */
static json_t *reply_of(const struct rpc_message *message)
{
    return message->fault == RPC_FAULT_NONE ? json_incref(message->tree)
                                            : json_pack("{s:o}", "error", rpc_fault_error(message));
}

void sdk_server_requests_deliver_reply(struct sdk_session *session,
                                       const struct rpc_message *message)
{
    json_int_t id = rpc_request_number(message->id);
    if (id == 0 || message->has_method || !message->has_outcome)
        return;
    for (struct mcp_call *call = LIST_FIRST(&session->calls); call; call = LIST_NEXT(call, link)) {
        if (call->awaited == id) {
            call->awaited = 0;
            call->response = reply_of(message);
            sdk_wake(call);
        }
    }
}

static const json_t *capability_of(const struct mcp_call *call, const char *name)
{
    return json_object_get(revision_is_modern(call->revision)
                               ? json_object_get(call->meta, META_CLIENT_CAPABILITIES)
                               : call->session->client_capabilities,
                           name);
}

bool mcp_client_can(const struct mcp_call *call, const char *capability)
{
    pthread_mutex_lock(&call->session->lock);
    bool can = json_is_object(capability_of(call, capability));
    pthread_mutex_unlock(&call->session->lock);
    return can;
}

/* The part of its capability that this request needs, or NULL if any client with that will do. */
static const char *feature_needed(const struct kind *kind, const json_t *params,
                                  const json_t *capability)
{
    if (kind->method == METHOD_SAMPLING_CREATE_MESSAGE)
        return json_object_get(params, "tools") ? "tools" : NULL;
    if (kind->method != METHOD_ELICITATION_CREATE)
        return NULL;
    if (rpc_equals(json_object_get(params, "mode"), "url"))
        return "url";
    return json_object_get(capability, "url") ? "form" : NULL;
}

static bool check_capability(struct mcp_call *call, const struct kind *kind, const json_t *params)
{
    const json_t *capability = capability_of(call, kind->capability);
    const char *feature = feature_needed(kind, params, capability);
    if (json_is_object(feature ? json_object_get(capability, feature) : capability))
        return true;
    char text[128];
    (void)snprintf(text, sizeof text, "This needs a client that has %s%s%s", kind->capability,
                   feature ? "." : "", feature ? feature : "");
    if (revision_is_legacy(call->revision)) {
        mcp_error(call, "%s", text);
        return false;
    }
    sdk_refuse(call, RPC_CLIENT_LACKS_CAPABILITY, "%s", text);
    json_object_set_new(call->error, "data",
                        json_pack("{s:{s:o}}", "requiredCapabilities", kind->capability,
                                  feature ? json_pack("{s:{}}", feature) : json_object()));
    return false;
}

/* The result that a legacy client gives, or NULL after the call has failed. */
static json_t *request_and_wait(struct mcp_call *call, const char *method, json_t *params)
{
    struct sdk_session *session = call->session;
    json_decref(call->response);
    call->response = NULL;
    call->awaited = ++session->last_request_id;
    json_t *id = json_integer(call->awaited);
    sdk_send(&session->connection, id ? rpc_request(id, method, params) : NULL);
    while (!call->response && !call->is_cancelled && !session->connection.input_ended &&
           sdk_inbox_has_room(session))
        sdk_poll_call(call, -1, 0, -1);
    call->awaited = 0;

    json_t *result = json_object_get(call->response, "result");
    if (!call->response) {
        sdk_notify(session, NOTIFY_CANCELLED, json_pack("{s:O}", "requestId", id));
        mcp_error(call, "The client did not answer %s", method);
    } else if (!result) {
        mcp_error(call, "The client refused %s: %s", method,
                  rpc_member_text(json_object_get(call->response, "error"), "message"));
    }
    json_decref(id);
    return result;
}

static void add_input_request(struct mcp_call *call, const char *key, const char *method,
                              json_t *params)
{
    if (!call->input_requests)
        call->input_requests = json_object();
    if (json_object_set_new(call->input_requests, key,
                            json_pack("{s:s, s:O}", "method", method, "params", params)) != 0)
        sdk_refuse(call, RPC_INTERNAL_ERROR, "A question's key is broken UTF-8, or memory ran out");
}

static bool check_answer(const struct kind *kind, const json_t *params, json_t *answer,
                         struct sdk_fault *fault)
{
    if (!json_object_get(answer, kind->member))
        return sdk_add_fault(fault, "\"%s\" is missing", kind->member);
    json_t *schema = json_object_get(params, "requestedSchema");
    if (!schema || !rpc_equals(json_object_get(answer, "action"), "accept"))
        return true;
    if (!json_object_get(answer, "content"))
        json_object_set_new(answer, "content", json_object());
    return sdk_schema_check(schema, json_object_get(answer, "content"), fault);
}

static json_t *get_answer(struct mcp_call *call, const char *key, const struct kind *kind,
                          json_t *params)
{
    bool is_modern = revision_is_modern(call->revision);
    json_t *answer = json_object_get(call->answers, key);
    if (!answer && is_modern)
        answer = json_object_get(json_object_get(call->params, "inputResponses"), key);
    if (!answer && check_capability(call, kind, params)) {
        if (is_modern)
            add_input_request(call, key, rpc_methods[kind->method].name, params);
        else
            answer = request_and_wait(call, rpc_methods[kind->method].name, params);
    }
    if (!answer)
        return NULL;
    struct sdk_fault fault = {""};
    if (!check_answer(kind, params, answer, &fault))
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Invalid answer to %s: %s", key, fault.text);
    if (json_object_set(call->answers, key, answer) != 0)
        return sdk_refuse(call, RPC_INTERNAL_ERROR, "The answer to %s cannot be kept", key);
    return answer;
}

json_t *mcp_ask(struct mcp_call *call, const char *key, const char *method, json_t *params)
{
    const struct kind *kind = NULL;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (kinds[i].method == rpc_method_id(rpc_method_named(method)))
            kind = &kinds[i];
    if (!params)
        params = json_object();
    if (!call->answers)
        call->answers = json_object();
    json_t *answer = NULL;
    pthread_mutex_lock(&call->session->lock);
    if (!kind || !key || call->kind == CALL_LIST || call->kind == CALL_COMPLETION)
        sdk_refuse(call, RPC_INTERNAL_ERROR, "%s cannot be asked here, or lacks a key", method);
    else if (!call->error && !call->tool_failure && !call->is_cancelled)
        answer = get_answer(call, key, kind, params);
    pthread_mutex_unlock(&call->session->lock);
    json_decref(params);
    return answer;
}

static json_t *ask_with_built_params(struct mcp_call *call, const char *key,
                                     enum rpc_method_id method, json_t *params)
{
    if (!params)
        return sdk_refuse(call, RPC_INTERNAL_ERROR,
                          "A question lacks its text, has a broken .schema, or memory ran out");
    return mcp_ask(call, key, rpc_methods[method].name, params);
}

json_t *mcp_elicit(struct mcp_call *call, const char *key, const char *message,
                   const struct mcp_field *fields)
{
    json_t *schema = sdk_fields_schema(fields);
    json_object_del(schema, "additionalProperties"); /* which MCP's forms do not have */
    json_t *params =
        json_pack("{s:o, s:o}", "message", sdk_utf8_string(message), "requestedSchema", schema);
    json_t *answer = ask_with_built_params(call, key, METHOD_ELICITATION_CREATE, params);
    if (rpc_equals(json_object_get(answer, "action"), "accept"))
        return json_object_get(answer, "content");
    if (answer)
        mcp_error(call, "The user did not answer: %s", message);
    return NULL;
}

const char *mcp_sample(struct mcp_call *call, const char *key, const char *prompt, int max_tokens)
{
    json_t *params =
        json_pack("{s:[{s:s, s:{s:s, s:o}}], s:i}", "messages", "role", "user", "content", "type",
                  "text", "text", sdk_utf8_string(prompt), "maxTokens", max_tokens);
    const json_t *answer = ask_with_built_params(call, key, METHOD_SAMPLING_CREATE_MESSAGE, params);
    const json_t *content = json_object_get(answer, "content");
    const char *text = json_string_value(json_object_get(content, "text"));
    for (size_t i = 0; !text && i < json_array_size(content); i++)
        text = json_string_value(json_object_get(json_array_get(content, i), "text"));
    if (answer && !text)
        mcp_error(call, "The client's model answered with no text");
    return text;
}
