/* A legacy client gets a question as a request on a stream, whichever era the plugin is of. A
 * modern client gets a legacy plugin's question as an input_required result, while the call stays
 * open at the plugin. Between a modern client and a modern plugin nothing comes by here. */
#include "gateway/server/seat.h"
#include "lib/base/strings.h"

#include <bsd/stdlib.h>
#include <inttypes.h>
#include <stdio.h>

#define TICKET_PREFIX "switchboard-gateway:"

enum {
    LARGEST_WAITING_QUESTION = 1 << 20
};

struct question {
    LIST_ENTRY(question) link;
    json_t *id; /* ours, and a string */
    struct jail *jail;
    int64_t shim_id;
    struct call *call;             /* may be NULL for a legacy client */
    const struct session *session; /* of a legacy client */
    json_t *request;               /* kept for a modern one */
};

static void write_random(char *text, size_t size, const char *prefix)
{
    uint64_t chance[2];

    arc4random_buf(chance, sizeof chance);
    snprintf(text, size, "%s%016" PRIx64 "%016" PRIx64, prefix, chance[0], chance[1]);
}

bool question_is_ticket(const json_t *state)
{
    return rpc_is_string(state) && string_starts_with(json_string_value(state), TICKET_PREFIX);
}

static void forget(struct question *question)
{
    LIST_REMOVE(question, link);
    json_decref(question->id);
    json_decref(question->request);
    free(question);
}

static void decline(struct question *question, int code, const char *cause)
{
    if (question->jail->shim != NULL)
        chatshim_decline(question->jail->shim, question->shim_id, code, cause);
    forget(question);
}

static void answer(struct question *question, const json_t *result)
{
    if (question->jail->shim != NULL)
        chatshim_answer(question->jail->shim, question->shim_id, result);
    forget(question);
}

static bool has_question(const struct call *call)
{
    const struct question *question;

    LIST_FOREACH(question, &call->seat->questions, link)
    if (question->call == call)
        return true;
    return false;
}

static bool can_carry(const struct call *call, unsigned ability)
{
    if (!(call->abilities & ability))
        return false;
    if (call->is_modern)
        return call->method->subject != NULL && (call->exchange != NULL || call->ticket[0] != '\0');
    return call->session != NULL && call->exchange != NULL && call->exchange->takes_events;
}

/* A legacy plugin does not say which call it asks for. All are one user's, so the guess is safe:
 * the newest that can carry the question, and by preference one that has none open. */
static struct call *guess_call(const struct jail *jail, unsigned ability)
{
    struct call *fallback = NULL;
    struct call *call;

    TAILQ_FOREACH_REVERSE(call, &jail->seat->calls, calls, link)
    {
        if (call->jail != jail || !can_carry(call, ability))
            continue;
        if (!has_question(call))
            return call;
        if (fallback == NULL)
            fallback = call;
    }
    return fallback;
}

static const struct session *guess_session(const struct seat *seat, unsigned ability)
{
    const struct session *newest = NULL;
    const struct session *session;

    TAILQ_FOREACH(session, &seat->sessions, link)
    if ((session->abilities & ability) && notices_stream_of(seat, session) != NULL)
        newest = session;
    return newest;
}

static void put_to_legacy_client(struct question *question, const char *method, json_t *params)
{
    const struct call *call = question->call;
    struct exchange *exchange = call != NULL && call->exchange != NULL
                                    ? call->exchange
                                    : notices_stream_of(question->jail->seat, question->session);

    if (eras_ability_for(method, params) == ABILITY_URL &&
        json_object_get(params, "elicitationId") == NULL)
        json_object_set(params, "elicitationId", question->id);

    json_t *request = rpc_request(question->id, method, params);

    if (request == NULL || exchange == NULL || !response_event(exchange, request))
        decline(question, RPC_INTERNAL_ERROR, "the client has no stream open");
    json_decref(request);
}

static void put_to_modern_client(struct question *question, const char *method, json_t *params)
{
    json_object_del(params, "elicitationId");
    question->request = json_pack("{ss sO*}", "method", method, "params", params);
    if (message_weigh(question->request) > LARGEST_WAITING_QUESTION)
        decline(question, RPC_INVALID_PARAMS,
                "the request is larger than 1 MiB, or has too many values");
    else
        questions_put(question->call);
}

void question_take(struct jail *jail, const struct chatshim_event *event)
{
    unsigned ability = eras_ability_for(event->method, event->data);
    struct call *call = event->tag != NULL ? event->tag : guess_call(jail, ability);
    const struct session *session =
        call != NULL ? call->session : guess_session(jail->seat, ability);
    bool is_offered = jail->is_modern ? event->tag != NULL : ability != ABILITY_ROOTS;
    bool has_taker = call != NULL ? (call->abilities & ability) && (call->is_modern || session)
                                  : session != NULL;
    struct question *question = is_offered && has_taker ? malloc(sizeof *question) : NULL;
    char id[TICKET_SIZE];

    if (question == NULL) {
        chatshim_decline(jail->shim, event->id, RPC_METHOD_NOT_FOUND,
                         "the client does not answer this request");
        return;
    }
    write_random(id, sizeof id, "");
    *question = (struct question){.id = json_string(id),
                                  .jail = jail,
                                  .shim_id = event->id,
                                  .call = call,
                                  .session = session};
    LIST_INSERT_HEAD(&jail->seat->questions, question, link);
    if (session != NULL)
        put_to_legacy_client(question, event->method, event->data);
    else
        put_to_modern_client(question, event->method, event->data);
}

void questions_put(struct call *call)
{
    struct exchange *exchange = call->exchange;
    const struct question *question;

    if (exchange == NULL || !has_question(call))
        return;

    json_t *requests = json_object();

    LIST_FOREACH(question, &call->seat->questions, link)
    if (question->call == call)
        json_object_set(requests, json_string_value(question->id), question->request);
    write_random(call->ticket, sizeof call->ticket, TICKET_PREFIX);
    call->exchange = NULL;
    response_result(exchange, json_pack("{ss so ss}", "resultType", "input_required",
                                        "inputRequests", requests, "requestState", call->ticket));
}

void questions_settle(struct call *call, json_t *responses)
{
    for (struct question *next = LIST_FIRST(&call->seat->questions); next != NULL;) {
        struct question *question = next;
        const json_t *response = json_object_get(responses, json_string_value(question->id));

        next = LIST_NEXT(question, link);
        if (question->call == call && json_is_object(response))
            answer(question, response);
    }
}

void question_settle(struct seat *seat, const struct session *session, const json_t *reply)
{
    const json_t *error = json_object_get(reply, "error");
    struct question *question = LIST_FIRST(&seat->questions);

    while (question != NULL && !json_equal(question->id, json_object_get(reply, "id")))
        question = LIST_NEXT(question, link);
    if (question == NULL || question->session != session)
        return;
    if (json_is_object(error))
        decline(question, (int)json_integer_value(json_object_get(error, "code")),
                rpc_member_text(error, "message"));
    else
        answer(question, json_object_get(reply, "result"));
}

static void withdraw(struct question *question)
{
    struct exchange *exchange = question->call != NULL ? question->call->exchange : NULL;
    json_t *notification =
        json_pack("{ss ss s{sO}}", "jsonrpc", "2.0", "method", "notifications/cancelled", "params",
                  "requestId", question->id);

    if (question->session != NULL && exchange == NULL)
        exchange = notices_stream_of(question->jail->seat, question->session);
    if (question->session != NULL && exchange != NULL)
        response_event(exchange, notification);
    json_decref(notification);
    forget(question);
}

void question_withdraw(struct jail *jail, int64_t shim_id)
{
    struct question *question = LIST_FIRST(&jail->seat->questions);

    while (question != NULL && (question->jail != jail || question->shim_id != shim_id))
        question = LIST_NEXT(question, link);
    if (question != NULL)
        withdraw(question);
}

/* A legacy plugin's question may have been for another call, and a legacy client can still answer.
 */
void questions_leave_call(struct call *call)
{
    for (struct question *next = LIST_FIRST(&call->seat->questions); next != NULL;) {
        struct question *question = next;

        next = LIST_NEXT(question, link);
        if (question->call != call)
            continue;
        question->call = NULL;
        if (question->session == NULL || question->jail->is_modern || question->jail->calls <= 1)
            decline(question, RPC_INTERNAL_ERROR, "the client's request has ended");
    }
}

void questions_leave_session(struct seat *seat, const struct session *session)
{
    for (struct question *next = LIST_FIRST(&seat->questions); next != NULL;) {
        struct question *question = next;

        next = LIST_NEXT(question, link);
        if (question->session == session)
            decline(question, RPC_INTERNAL_ERROR, "the client's session has ended");
    }
}

void questions_leave_jail(struct jail *jail)
{
    for (struct question *next = LIST_FIRST(&jail->seat->questions); next != NULL;) {
        struct question *question = next;

        next = LIST_NEXT(question, link);
        if (question->jail == jail)
            withdraw(question);
    }
}
