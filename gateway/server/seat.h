/* A seat is one client's user at one plugin. All that the server keeps hangs from a seat, and
 * nothing passes from one to another: that is how users are kept apart.
 *
 *   seat.c      users and their seats, and when they are forgotten
 *   jail.c      a seat's jail: started, replaced, ended, and held to the caps
 *   call.c      a client's request, from its arrival to the plugin's reply
 *   session.c   the legacy era's sessions
 *   notice.c    the plugin's notifications, and the streams that wait for them
 *   question.c  the plugin's requests: sampling, elicitation and roots
 */
#pragma once

#include "gateway/server/eras.h"
#include "gateway/server/http.h"
#include "gateway/server/loop.h"
#include "gateway/server/offer.h"

enum {
    NO_LOG_LEVEL = 100, /* above them all */
    TICKET_SIZE = 64,
};

struct user {
    char instance[CLIENT_DIGEST_SIZE]; /* first, as the key of the tree */
    char client[NAME_SIZE];
    LIST_ENTRY(user) link;
    LIST_HEAD(, seat) seats;
    struct share share;
    size_t calls;
    size_t jails_held; /* that are not stopping */
    size_t jails_running;
};

struct seat {
    LIST_ENTRY(seat) link;
    TAILQ_ENTRY(seat) by_use;
    struct user *user;
    char plugin[NAME_SIZE];
    int64_t used_ms;
    uint64_t version; /* of the offer that its streams last heard of */

    struct jail *jail; /* for new calls; earlier ones may still finish theirs */
    size_t jail_count;
    unsigned abilities; /* of all its clients so far */
    json_t *mirrors;    /* for message_check_mirrors */
    struct {
        uint64_t recipe; /* what the rest was learnt of */
        enum chatshim_era era;
        unsigned crashes;
        int64_t pause_until_ms;
        struct failure *last_crash;
    } past;

    TAILQ_HEAD(calls, call) calls;  /* the oldest first */
    TAILQ_HEAD(, session) sessions; /* the longest unused first */
    size_t session_count;
    LIST_HEAD(, listener) listeners; /* the newest first */
    LIST_HEAD(, question) questions;
};

enum jail_state {
    JAIL_WAITING, /* for room, or for an earlier jail to leave its state folder */
    JAIL_STARTING,
    JAIL_READY,
    JAIL_STOPPING,
};

struct jail {
    TAILQ_ENTRY(jail) by_use;
    struct seat *seat;
    enum jail_state state;
    uint64_t version; /* of the offer */
    char *variables;  /* as an errand has them */
    unsigned abilities;
    bool has_state;
    bool is_exclusive;

    struct chatshim *shim;
    struct watcher watcher;
    json_t *server; /* as chatshim_server gives it */
    bool is_modern;
    int log_level;   /* that a legacy plugin was given */
    json_t *watched; /* a set of resources */

    size_t calls;
    int64_t started_ms;
    int64_t used_ms;
    unsigned timeouts; /* in a row */
    bool has_failed_call;
    bool has_replied; /* in this turn of the loop */
    bool is_paused;
    int64_t spent_ns; /* on its output in this period, but for ordinary replies */
    int64_t period_start_ms;
    struct buffer error_line;
    size_t error_lines; /* in this second */
};

struct session {
    TAILQ_ENTRY(session) link;
    char id[SESSION_ID_SIZE]; /* "" stands for all requests that name none */
    unsigned abilities;
    int log_level; /* -1 until it is set */
    json_t *watched;
    bool has_ended;
};

struct call {
    TAILQ_ENTRY(call) link;
    struct seat *seat;
    struct jail *jail;         /* NULL once the plugin has replied */
    struct exchange *exchange; /* NULL while nobody waits */
    struct session *session;   /* NULL for a modern client, and after the session's end */
    bool is_modern;
    const struct method *method;
    json_t *id;
    json_t *params;
    json_t *progress_token;
    unsigned abilities;
    int log_level;
    size_t weight;
    int64_t began_ns;
    int64_t shim_id; /* 0 until it is sent */

    /* A modern client comes back with its answers in a new request, which shows this ticket. */
    char ticket[TICKET_SIZE];
    json_t *held_reply; /* "result" or "error", and "status" */
};

/* seat.c */

/* Gives an identified exchange its user's share, unless that is spent. */
bool seats_admit(struct exchange *exchange, struct failure *failure);
/* NULL if memory runs out. */
struct seat *seat_of(const struct exchange *exchange, const char *plugin);
/* Call it once a second. */
void seats_sweep(void);
void seats_end_streams(void);

/* jail.c */

/* How many the descriptors allow. */
void jails_set_ceiling(size_t ceiling);
size_t jails_limit(void);
/* The seat's jail for a new call, which need not be ready. */
struct jail *jail_for(struct seat *seat, const struct offer *offer, const char *variables,
                      unsigned abilities, struct failure *failure);
void jail_note_use(struct jail *jail);
/* It gets no new call, and ends after its last. */
void jail_retire(struct jail *jail);
/* Starts and ends what is due, outside the loop's handlers. */
void jails_tend(void);
/* How long the loop may wait. */
int jails_patience(int longest_ms);
void jails_sweep(void);
/* Fails their calls with that cause. */
void jails_stop(const struct seat *seat_or_all, const struct failure *failure);
bool jails_remain(void);

/* call.c */

void call_begin(struct seat *seat, struct jail *jail, struct exchange *exchange,
                struct session *session, const struct message *message);
/* The questions that the sender of a request can answer. */
unsigned call_abilities(const struct session *session, const struct message *message);
/* Answers what needs no more of a plugin than its description. False for any other method. */
bool call_answer_from(const json_t *server, struct seat *seat, struct exchange *exchange,
                      const struct method *method, json_t *params);
void calls_proceed(struct jail *jail);
void call_take_reply(struct call *call, const struct chatshim_event *event);
void calls_fail(struct jail *jail, const struct failure *failure);
void call_cancel(struct call *call);
struct call *call_find(struct seat *seat, const struct session *session, const json_t *id);
/* Takes a request that shows a ticket. False if its requestState is the plugin's own. */
bool call_continue(struct seat *seat, struct exchange *exchange, const struct message *message);
void calls_sweep(struct seat *seat);

/* session.c */

void session_mint(const struct seat *seat, unsigned abilities, char id[SESSION_ID_SIZE]);
/* NULL for an ID that has ended, or that is not this seat's. */
struct session *session_find(struct seat *seat, const char *id);
void session_end(struct seat *seat, struct session *session);
void sessions_free(struct seat *seat);

/* notice.c */

/* A legacy client's GET, and a modern one's subscriptions/listen. */
void notices_open_stream(struct seat *seat, struct exchange *exchange, struct session *session);
void notices_listen(struct seat *seat, struct exchange *exchange, const json_t *server,
                    const json_t *filter);
struct exchange *notices_stream_of(const struct seat *seat, const struct session *session);
/* Ends the streams of a session, or with NULL all. */
void notices_end_streams(struct seat *seat, const struct session *session);
/* Ends those whose key or token no longer holds. */
void notices_sweep(struct seat *seat, uint64_t client_version);
/* Adds a resource to a set, unless the set is full. */
bool notices_add_resource(json_t **set, const json_t *uri);
/* Has the seat's jail report just the resources that its clients watch. */
void notices_update_watches(struct seat *seat);
void notices_take(struct jail *jail, const struct chatshim_event *event);
void notices_announce(struct seat *seat, const char *method, json_t *params);

/* question.c */

void question_take(struct jail *jail, const struct chatshim_event *event);
void question_withdraw(struct jail *jail, int64_t shim_id);
/* A legacy client's reply. */
void question_settle(struct seat *seat, const struct session *session, const json_t *reply);
/* A modern client's inputResponses. */
void questions_settle(struct call *call, json_t *responses);
/* If the call has open questions, puts them to its modern client. */
void questions_put(struct call *call);
bool question_is_ticket(const json_t *state);
/* Each forgets the questions of what is about to go. */
void questions_leave_call(struct call *call);
void questions_leave_session(struct seat *seat, const struct session *session);
void questions_leave_jail(struct jail *jail);
