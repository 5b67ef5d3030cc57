/* A session's ID holds all that must last: the client's abilities, chance, and a check that ties it
 * to its seat. So any replica can take the session up, also after a restart. The check is no
 * secret, and an ID proves nothing: it only sorts the requests of a user who has shown a key. */
#include "gateway/server/seat.h"

#include <bsd/stdlib.h>
#include <bsd/string.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    CHECKED_LENGTH = 36, /* four digits of abilities, and 32 of chance */
    MOST_SESSIONS = 64,  /* that a seat remembers */
};

static void write_check(const struct seat *seat, char id[SESSION_ID_SIZE])
{
    char text[CLIENT_DIGEST_SIZE + NAME_SIZE + SESSION_ID_SIZE];
    char digest[CLIENT_DIGEST_SIZE];

    snprintf(text, sizeof text, "%s%.*s%s", seat->user->instance, CHECKED_LENGTH, id, seat->plugin);
    client_hash_key(text, digest);
    strlcpy(id + CHECKED_LENGTH, digest, SESSION_ID_SIZE - CHECKED_LENGTH);
}

void session_mint(const struct seat *seat, unsigned abilities, char id[SESSION_ID_SIZE])
{
    uint64_t chance[2];

    arc4random_buf(chance, sizeof chance);
    snprintf(id, SESSION_ID_SIZE, "%04x%016" PRIx64 "%016" PRIx64, abilities, chance[0], chance[1]);
    write_check(seat, id);
}

static bool is_of_seat(const struct seat *seat, const char *id)
{
    char expected[SESSION_ID_SIZE];

    if (strlcpy(expected, id, sizeof expected) != SESSION_ID_SIZE - 1)
        return false;
    write_check(seat, expected);
    return strcmp(expected, id) == 0;
}

static void free_session(struct seat *seat, struct session *session)
{
    struct call *call;

    questions_leave_session(seat, session);
    TAILQ_FOREACH(call, &seat->calls, link)
    if (call->session == session)
        call->session = NULL;
    TAILQ_REMOVE(&seat->sessions, session, link);
    seat->session_count--;
    json_decref(session->watched);
    free(session);
}

static bool is_in_use(struct seat *seat, const struct session *session)
{
    const struct call *call;

    TAILQ_FOREACH(call, &seat->calls, link)
    if (call->session == session)
        return true;
    return notices_stream_of(seat, session) != NULL;
}

/* One that is forgotten loses only its log level and its subscriptions. */
static void make_room(struct seat *seat)
{
    struct session *next = TAILQ_FIRST(&seat->sessions);

    while (next != NULL && seat->session_count >= MOST_SESSIONS) {
        struct session *session = next;

        next = TAILQ_NEXT(session, link);
        if (!is_in_use(seat, session))
            free_session(seat, session);
    }
}

static struct session *take_up(struct seat *seat, const char *id)
{
    char digits[sizeof "ffff"];

    if (id[0] != '\0' && !is_of_seat(seat, id))
        return NULL;
    make_room(seat);

    struct session *session = calloc(1, sizeof *session);

    if (session == NULL)
        return NULL;
    strlcpy(session->id, id, sizeof session->id);
    strlcpy(digits, id, sizeof digits);
    session->abilities = (unsigned)strtoul(digits, NULL, 16);
    session->log_level = -1;
    seat->session_count++;
    return session;
}

struct session *session_find(struct seat *seat, const char *id)
{
    struct session *session = TAILQ_FIRST(&seat->sessions);

    while (session != NULL && strcmp(session->id, id) != 0)
        session = TAILQ_NEXT(session, link);
    if (session != NULL)
        TAILQ_REMOVE(&seat->sessions, session, link);
    else if ((session = take_up(seat, id)) == NULL)
        return NULL;
    TAILQ_INSERT_TAIL(&seat->sessions, session, link);
    return session->has_ended ? NULL : session;
}

void session_end(struct seat *seat, struct session *session)
{
    session->has_ended = true;
    json_object_clear(session->watched);
    questions_leave_session(seat, session);
    for (struct call *next = TAILQ_FIRST(&seat->calls); next != NULL;) {
        struct call *call = next;

        next = TAILQ_NEXT(call, link);
        if (call->session == session)
            call_cancel(call);
    }
    notices_end_streams(seat, session);
    notices_update_watches(seat);
}

void sessions_free(struct seat *seat)
{
    for (struct session *next = TAILQ_FIRST(&seat->sessions); next != NULL;) {
        struct session *session = next;

        next = TAILQ_NEXT(session, link);
        free_session(seat, session);
    }
}
