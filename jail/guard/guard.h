/* The parts of the guard. All but main.c and relay.c turn lines into lines, and touch no pipe.
 *
 * No line is ever copied through. Each is parsed, judged and written anew, so that the other side
 * reads what was judged. The caller's requests get IDs of the guard's own, so that neither side can
 * have one reply pass for another. */
#pragma once

#include "lib/mcp/lines.h"
#include "lib/mcp/pins.h"
#include "lib/mcp/protocol.h"
#include "lib/policy/tool_rules.h"
#include "lib/wire/record.h"

enum {
    GUARD_MAX_MESSAGE = 32 << 20,
    GUARD_MAX_VALUES = 1 << 20, /* in one message */
    GUARD_MAX_QUEUE = 2 * GUARD_MAX_MESSAGE,
    GUARD_MAX_OPEN = 16384, /* requests without a reply, in each direction */
    GUARD_MAX_ID = 512,     /* bytes */
    GUARD_TOO_MANY = 429,   /* the error code for `rate` and for the limits above */
};

enum side {
    SIDE_CALLER,
    SIDE_PLUGIN,
    SIDE_COUNT,
};

/* What the guard has to do for a method, beyond letting it pass. */
enum role {
    ROLE_PLAIN,
    ROLE_HANDSHAKE,
    ROLE_LIST,
    ROLE_CALL,
    ROLE_LISTEN,
    ROLE_COMPLETE,
    ROLE_CANCEL,
    ROLE_LIST_CHANGED,
};

struct method {
    const char *name;
    unsigned senders; /* a bit for each side */
    enum feature feature;
    enum role role;
};

/* When and how a list was asked for, which decides what its pages prove. */
struct occasion {
    uint64_t generation; /* of the plugin's tools */
    bool is_modern;
};

/* A request that the plugin has been sent, and has not answered. */
struct open_request {
    int64_t number; /* its ID, as the plugin knows it */
    json_t *id;     /* as the caller knows it; NULL for one of the guard's own */
    enum role role;
    struct occasion occasion;
    json_t *tool; /* this and the rest are a call's */
    int64_t call;
    int64_t started_ns;
};

struct pinned_tool {
    const char *name;
    const char *definitions[PINS_ERA_COUNT]; /* as text, which is a tenth of the tree's size */
    bool is_read_only;
    bool has_changed;
    int64_t confirmed_until_ms; /* 0: the plugin has not been seen to offer it */
};

struct pinned {
    struct pinned_tool *tools;
    size_t count;
    json_t *instructions; /* an array, of those of each era */
    json_t *reported;     /* its keys are the names that have been recorded as withheld */
    uint64_t generation;  /* counts the plugin's announcements of a change */
};

/* The guard's own reading of the plugin's list, and the calls that wait for it. */
struct inventory {
    bool is_running;
    json_t *params; /* of its requests */
    unsigned pages;
    int64_t asked_ms;
    int64_t patience_ms;
    uint64_t generation;
    json_t *waiting; /* an array of [ID, the call as text] */
    size_t waiting_size;
};

struct guard {
    struct tool_rules rules;
    bool is_tool_listing;
    struct record record;
    struct buffer output[SIDE_COUNT]; /* what each side is still to be sent */
    struct open_request *open;        /* in the order of their numbers */
    size_t open_count;
    int64_t last_number;
    json_t *questions; /* its keys are the IDs of the plugin's open requests */
    int64_t last_call;
    int64_t *call_times_ms; /* a ring of the last rules.rate calls that passed */
    uint64_t passed_calls;
    unsigned plugin_faults;
    struct pinned pinned;
    struct inventory inventory;
};

/* Why a message is stopped. */
struct refusal {
    int code;
    const char *rule; /* the manifest's key, or NULL if it is the protocol or a limit */
    char text[1024];
};

/* --- guard.c */

/* The rules and the record are set already. The pins may be NULL, and are not kept. */
void guard_begin(struct guard *guard, struct arena *arena, const json_t *pins);

/* The plugin will say no more: records the calls that it has left open, and frees all but the
 * output. */
void guard_end(struct guard *guard);

/* Fills in the refusal, and returns false for the caller to return in turn. */
bool guard_refuse(struct refusal *refusal, int code, const char *rule, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

void guard_send(struct guard *guard, enum side to, const json_t *message);

/* The ID may be NULL. */
void guard_send_refusal(struct guard *guard, enum side to, json_t *id,
                        const struct refusal *refusal);

/* Records a message, other than a call, that was stopped. The message may be NULL. */
void guard_record_blocked(struct guard *guard, enum side from, const json_t *message,
                          const struct refusal *refusal);

/* --- message.c: Lets through only what every parser reads alike. */

/* After a refusal, the message is as much as could be read, or NULL. It is the caller's to free. */
bool message_read(const struct rpc_line *line, json_t **message, struct refusal *refusal);

/* Whether another key of the object could be taken for this one, as Go takes "Name" for "name". */
bool message_has_twin(const json_t *object, const char *key);

/* Removes a key and its twins. */
void message_remove(json_t *object, const char *key);

/* --- methods.c */

/* The method of a request or a notification, if that side may send it under the rules. */
const struct method *methods_admit(const struct guard *guard, enum side from, const json_t *message,
                                   struct refusal *refusal);

/* The row for a name, or NULL. */
const struct method *methods_find(const json_t *name);

/* --- from_caller.c and from_plugin.c: Each takes one line. */

void from_caller(struct guard *guard, const struct rpc_line *line);
void from_plugin(struct guard *guard, const struct rpc_line *line);

/* --- requests.c: The open requests of both sides. */

bool requests_have_room(const struct guard *guard, struct refusal *refusal);

/* Sends the request to the plugin under a new ID. The entry lasts until the next change. */
struct open_request *requests_send(struct guard *guard, json_t *message, enum role role);

/* These give NULL for an ID that is not open. */
struct open_request *requests_find_by_plugin_id(const struct guard *guard, const json_t *id);
struct open_request *requests_find_by_caller_id(const struct guard *guard, const json_t *id);

/* Forgets the request, and records the outcome if it was a call. */
void requests_close(struct guard *guard, struct open_request *request, const char *outcome);

/* The same two steps for a request of the plugin's. The second is false if it was not open. */
bool requests_open_question(struct guard *guard, const json_t *id, struct refusal *refusal);
bool requests_close_question(struct guard *guard, const json_t *id);

/* --- calls.c */

/* Passes a tools/call on, refuses it, or has it wait for an inventory if it has not yet waited. */
void calls_take(struct guard *guard, json_t *message, bool has_waited);

/* Records a call that was cancelled while it waited. */
void calls_abandon(struct guard *guard, const json_t *message);

/* --- withhold.c: `withhold`, wherever else than in a method's name a feature shows. */

bool withhold_refuse(struct refusal *refusal, enum feature feature);

/* Takes what is withheld out of a request of the caller's, or refuses the request. */
bool withhold_from_request(const struct tool_rules *rules, enum role role, json_t *params,
                           struct refusal *refusal);

void withhold_capabilities(const struct tool_rules *rules, json_t *capabilities);

/* Refuses a message of the plugin's that asks for withheld input in its body. */
bool withhold_check_demands(const struct tool_rules *rules, const json_t *message,
                            struct refusal *refusal);

/* --- pinned.c: The pins, and what this session has shown of each. */

void pinned_load(struct pinned *pinned, struct arena *arena, const json_t *pins);

/* These take NULL for a tool that has no pin. */
struct pinned_tool *pinned_find(const struct pinned *pinned, const char *name);
enum pin_state pinned_state(const struct pinned_tool *tool);

/* Forgets which tools the plugin has been seen to offer. */
void pinned_doubt(struct pinned *pinned);

/* Takes what may not be listed out of a result of tools/list. False if that is malformed. */
bool pinned_filter_page(struct guard *guard, json_t *result, struct occasion occasion);

/* Takes instructions that were not approved out of a handshake's result. */
void pinned_filter_instructions(struct guard *guard, json_t *result);

/* --- inventory.c: A caller need not list before it calls, so the guard lists for itself. */

/* Keeps the call until the plugin's list has been compared with the pins. */
bool inventory_hold(struct guard *guard, const json_t *call, struct refusal *refusal);

/* Takes the reply to one of its requests: a result, or NULL for anything else. */
void inventory_take_page(struct guard *guard, json_t *result, struct occasion occasion);

/* Drops the call of that ID, if it waits. */
void inventory_cancel(struct guard *guard, const json_t *id);

/* --- relay.c */

/* Moves lines both ways until the jail ends. Returns only after a failure, with errno. */
void relay_run(struct guard *guard);
