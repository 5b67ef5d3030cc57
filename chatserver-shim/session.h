/* What the files of a session share. Every shim_ function here expects the session to be locked.
 *
 *   session.c         starting, stopping and closing; the process's exit; timers
 *   stream.c          bytes in and out
 *   output.c          each line from the plugin: a message, a log or a damaged reply
 *   handshake.c       finding the plugin's era
 *   request.c         our requests, their pages and their replies
 *   server_request.c  the plugin's requests to us, in either era
 *   subscription.c    change notifications from a modern plugin
 *   blocking.c        waiting, from any number of threads
 *
 * The "host" is the program that uses the library.
 */
#pragma once

#include "chatserver-shim/child.h"
#include "chatserver-shim/error.h"
#include "chatserver-shim/settings.h"
#include "lib/base/clock.h"
#include "lib/mcp/message.h"
#include "lib/mcp/pages.h"

#include <pthread.h>
#include <sys/queue.h>

#define SHIM_NEVER INT64_MAX

enum {
    SHIM_TAIL_SIZE = 4096,
    SHIM_FAULT_SIZE = 300,
};

enum shim_phase {
    SHIM_PROBING,      /* server/discover is sent */
    SHIM_INITIALIZING, /* initialize is sent */
    SHIM_READY,
    SHIM_CLOSING, /* its input has ended */
    SHIM_TERMINATING,
    SHIM_KILLING,
    SHIM_ENDED,
};

/* Where a blocked thread gets its reply. */
struct shim_waiter {
    bool done;
    json_t *result;
    struct chatshim_error *error;
};

/* A line that looked like a damaged reply. Its request fails unless a good reply comes in time. */
struct shim_damage {
    char cause[SHIM_FAULT_SIZE]; /* empty if there was no such line */
    int64_t deadline;            /* 0 if the line cannot have been a log */
};

struct shim_request {
    TAILQ_ENTRY(shim_request) link;
    int64_t id;      /* the caller's, and the progress token */
    int64_t wire_id; /* new for each page or retry; 0 while nothing is out */
    char *method_name;
    const struct rpc_method *method; /* NULL for one that MCP does not define */
    json_t *params;
    void *tag;
    struct shim_waiter *waiter;
    int timeout_ms;
    int64_t deadline;

    struct shim_damage damage;

    bool gathers_pages;
    struct rpc_pages pages;
    size_t weight; /* of the pages so far, or of the last input_required result */
    unsigned rounds;
    json_t *retry;     /* inputResponses and requestState for the next round */
    size_t unanswered; /* server requests that the next round waits for */

    bool finished;
    json_t *result;
    struct chatshim_error error;
};

struct shim_server_request {
    TAILQ_ENTRY(shim_server_request) link;
    int64_t id;                   /* by which the host answers it */
    json_t *key;                  /* the plugin's ID, or its key in inputRequests */
    struct shim_request *request; /* that waits for it; NULL for a JSON-RPC request */
    json_t *defaults;             /* of a form's fields, or NULL */
};

/* Our own subscription to changes of a modern plugin's lists. */
struct shim_lists {
    enum {
        SHIM_LISTS_UNFOLLOWED,
        SHIM_LISTS_LEFT_ALONE, /* the plugin declined, or the host listens for itself */
        SHIM_LISTS_FOLLOWED,
    } state;
    int64_t id; /* 0 while none is open */
};

TAILQ_HEAD(shim_requests, shim_request);
TAILQ_HEAD(shim_server_requests, shim_server_request);

struct chatshim {
    pthread_mutex_t lock; /* recursive, for the handler's calls */
    pthread_cond_t changed;
    struct shim_settings settings;
    pid_t owner;
    bool processing;
    bool polling; /* a blocked thread polls on behalf of all */
    int poller;   /* epoll */
    int timer;
    int wake;      /* an eventfd for the polling thread, made when first needed */
    int64_t alarm; /* when the timer expires */

    struct shim_child child;
    struct rpc_reader incoming;
    struct buffer outgoing;
    bool awaits_room;
    char tail[SHIM_TAIL_SIZE];
    size_t tail_size;
    int64_t last_output_time;
    char stray_line[SHIM_FAULT_SIZE]; /* quotes the last log on stdout; a message empties it */

    enum shim_phase phase;
    int64_t phase_deadline;
    int64_t probe_deadline;
    int64_t hang_up_deadline;
    int64_t probe_id;
    int64_t initialize_id;
    struct shim_damage handshake_damage;
    enum revision revision;
    bool modern;
    bool has_written;
    bool unresponsive; /* a request timed out, and none was answered since */
    json_t *discovery; /* an answer to the probe that came after we gave up on it */
    json_t *server;
    struct chatshim_error failure; /* why the session ended; set from SHIM_CLOSING on */

    int64_t last_id;
    struct shim_requests open;
    struct shim_requests finished; /* not yet delivered */
    struct shim_server_requests server_requests;
    size_t server_request_count;
    struct rpc_relayed_pages relayed_pages;
    struct shim_lists lists;
    json_t *watched; /* for each subscribed URI, the ID of its stream; may be NULL */
};

/* session.c */
int64_t shim_deadline(int timeout_ms);
/* Takes over the settings, also on failure. */
struct chatshim *shim_session_start(struct shim_settings *settings, struct chatshim_error *error);
bool shim_is_live(const struct chatshim *session);
/* Makes sure that the timer expires no later than this. */
void shim_set_alarm(struct chatshim *session, int64_t time);
void shim_emit(struct chatshim *session, const struct chatshim_event *event);
/* Fails every request with this error, and begins to end the process. */
void shim_abort(struct chatshim *session, const struct chatshim_error *error);
void shim_abort_with(struct chatshim *session, enum chatshim_status status, const char *message);
void shim_unwatch(struct chatshim *session, int *descriptor);

/* stream.c. The readers return whether there may be more. */
bool shim_read_output(struct chatshim *session);
bool shim_read_errors(struct chatshim *session);
void shim_flush(struct chatshim *session);
/* Takes over the message, which may be NULL from a failed json_pack. Aborts if it cannot queue. */
void shim_write(struct chatshim *session, json_t *message);
/* Takes over the params. An ID of 0 makes a notification. */
void shim_write_call(struct chatshim *session, int64_t id, enum rpc_method_id method,
                     json_t *params);
/* The same for a method that the host names, which MCP need not define. */
void shim_write_named_call(struct chatshim *session, int64_t id, const char *method,
                           json_t *params);

/* output.c */
void shim_handle_line(struct chatshim *session, const struct rpc_line *line);
/* Adds to the error what the plugin wrote in place of an answer, if anything. */
void shim_mention_stray_line(const struct chatshim *session, struct chatshim_error *error);
/* Keeps in `known` whichever damage has the earlier deadline, and sets the timer for it. */
void shim_damage_note(struct chatshim *session, struct shim_damage *known,
                      const struct shim_damage *damage);
/* Whether the request with this damage is to fail now. If it may fail later, sets the timer. */
bool shim_damage_is_due(struct chatshim *session, const struct shim_damage *damage, int64_t now);

/* handshake.c */
void shim_handshake_begin(struct chatshim *session);
/* Acts on the handshake's deadlines that have passed, and sets the timer for the others. */
void shim_handshake_expire(struct chatshim *session, int64_t now);
/* An ID of 0 stands for whichever request is open. */
void shim_handshake_note_damage(struct chatshim *session, int64_t id,
                                const struct shim_damage *damage);
void shim_handshake_reply(struct chatshim *session, int64_t id, json_t *message);
/* Adds what the modern era wants in each request's _meta. */
bool shim_handshake_add_meta(const struct chatshim *session, json_t *meta);

/* request.c */
struct shim_request *shim_request_add(struct chatshim *session, const char *method,
                                      const json_t *params, int timeout_ms,
                                      struct chatshim_error *error);
void shim_request_transmit(struct chatshim *session, struct shim_request *request);
/* The request stays valid until shim_requests_deliver. */
void shim_request_fail(struct chatshim *session, struct shim_request *request,
                       const struct chatshim_error *error);
/* The same, with an empty result. */
void shim_request_succeed(struct chatshim *session, struct shim_request *request);
struct shim_request *shim_request_on_wire(const struct chatshim *session, int64_t id);
void shim_requests_reply(struct chatshim *session, int64_t id, const struct rpc_message *reply);
/* An ID of 0 stands for every request that waits for a reply, except subscriptions. */
void shim_requests_note_damage(struct chatshim *session, int64_t id,
                               const struct shim_damage *damage);
void shim_requests_progress(struct chatshim *session, json_t *params);
void shim_requests_expire(struct chatshim *session, int64_t now);
void shim_requests_deliver(struct chatshim *session);

/* server_request.c */
void shim_server_request_receive(struct chatshim *session, const struct rpc_message *message);
/* Answers a request that could not be read with an error. */
void shim_server_request_refuse(struct chatshim *session, const struct rpc_message *message);
/* Returns NULL, or what is wrong with the result. */
const char *shim_server_requests_from_result(struct chatshim *session, struct shim_request *request,
                                             json_t *result);
/* Forgets the JSON-RPC request with the plugin's ID, and returns the host's ID for it, or 0. */
int64_t shim_server_request_withdraw(struct chatshim *session, const json_t *key);
/* Forgets the server requests that one request of ours waits for. With NULL, forgets those that
 * came as JSON-RPC requests. */
void shim_server_requests_drop(struct chatshim *session, const struct shim_request *request);

/* subscription.c. The two that intercept return true if the caller has nothing left to do. */
bool shim_is_listen(const struct shim_request *request);
void shim_subscriptions_follow_lists(struct chatshim *session);
bool shim_subscriptions_intercept_request(struct chatshim *session, struct shim_request *request);
bool shim_subscriptions_intercept_notification(struct chatshim *session, enum rpc_method_id method,
                                               struct chatshim_event *event);
void shim_subscriptions_note_end(struct chatshim *session, int64_t id);

/* blocking.c */
void shim_wake_waiters(struct chatshim *session);
/* Processes events until the process is gone. */
void shim_wait_for_end(struct chatshim *session);
