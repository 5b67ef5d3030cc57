#include "gateway/journal.h"
#include "gateway/server/ask.h"
#include "gateway/server/metrics.h"
#include "gateway/server/roster.h"
#include "gateway/server/seat.h"
#include "lib/base/clock.h"

#include <bsd/string.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>

enum {
    LARGEST_MESSAGE = 16 << 20,
    LARGEST_DESCRIPTION = 256 * 1024, /* it is kept for as long as the jail runs */
    HANDSHAKE_MS = 60 * 1000,
    MOST_TIMEOUTS = 2, /* in a row; then the plugin counts as hung */

    FIRST_PAUSE_MS = 500, /* after the second crash; it doubles with each further one */
    LONGEST_PAUSE_MS = 60 * 1000,
    HEALTHY_MS = 60 * 1000, /* a jail that lives so long wipes the slate */

    /* A jail that floods gets a tenth of the server's time. */
    PERIOD_MS = 50,
    PERIOD_BUDGET_NS = 5 * 1000 * 1000,
    COSTLY_REPLY_NS = 2 * 1000 * 1000, /* counts too, while other calls wait */

    LONGEST_ERROR_LINE = 800,
    ERROR_LINES_PER_SECOND = 100,
};

/* A jail serves many sessions, whose roots differ, and asks for them outside any call. */
static const unsigned lasting_abilities = ~(unsigned)ABILITY_ROOTS;

static struct {
    TAILQ_HEAD(, jail) all; /* the longest unused first */
    size_t ceiling;
    size_t held; /* that are not stopping; metrics.jails counts those that run */
    size_t paused;
    bool needs_tending;
} jails = {.all = TAILQ_HEAD_INITIALIZER(jails.all)};

void jails_set_ceiling(size_t ceiling)
{
    jails.ceiling = ceiling;
}

size_t jails_limit(void)
{
    return MIN(roster.settings.jails, jails.ceiling);
}

bool jails_remain(void)
{
    return !TAILQ_EMPTY(&jails.all);
}

static void log_for(const struct jail *jail, const char *text)
{
    journal_write("plugin=%s instance=%s: %s", jail->seat->plugin, jail->seat->user->instance,
                  text);
}

static void end_error_line(struct jail *jail)
{
    if (jail->error_line.length > 0 && jail->error_lines++ < ERROR_LINES_PER_SECOND)
        log_for(jail, jail->error_line.bytes);
    buffer_free(&jail->error_line);
}

static void take_errors(struct jail *jail, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && jail->error_lines <= ERROR_LINES_PER_SECOND; i++) {
        if (bytes[i] != '\n' && bytes[i] != '\0')
            buffer_add(&jail->error_line, &bytes[i], 1);
        if (bytes[i] == '\n' || jail->error_line.length >= LONGEST_ERROR_LINE)
            end_error_line(jail);
    }
}

/* The jail stays in the list until jails_tend finds it without a process. */
static void stop(struct jail *jail)
{
    if (jail->state == JAIL_STOPPING)
        return;
    jail->state = JAIL_STOPPING;
    jails.held--;
    jail->seat->user->jails_held--;
    if (jail->seat->jail == jail)
        jail->seat->jail = NULL;
    if (jail->shim != NULL)
        chatshim_stop(jail->shim);
    jails.needs_tending = true;
}

static void stop_with(struct jail *jail, const struct failure *failure)
{
    calls_fail(jail, failure);
    stop(jail);
}

void jail_retire(struct jail *jail)
{
    if (jail->seat->jail == jail)
        jail->seat->jail = NULL;
    if (jail->calls == 0)
        stop(jail);
}

void jail_note_use(struct jail *jail)
{
    jail->used_ms = clock_now_ms();
    TAILQ_REMOVE(&jails.all, jail, by_use);
    TAILQ_INSERT_TAIL(&jails.all, jail, by_use);
    if (jail->seat->jail != jail || jail->timeouts >= MOST_TIMEOUTS)
        jail_retire(jail);
}

/* The first crash costs nothing, since the next start may well succeed. */
static void note_crash(struct jail *jail, const struct failure *failure)
{
    struct seat *seat = jail->seat;
    int64_t now = clock_now_ms();

    if (now - jail->started_ms > HEALTHY_MS && jail->server != NULL)
        seat->past.crashes = 0;
    if (seat->past.crashes++ == 0)
        return;
    if (seat->past.last_crash == NULL)
        seat->past.last_crash = malloc(sizeof *failure);
    if (seat->past.last_crash == NULL)
        return;
    *seat->past.last_crash = *failure;
    seat->past.pause_until_ms =
        now + MIN((int64_t)FIRST_PAUSE_MS << MIN(seat->past.crashes - 2, 16), LONGEST_PAUSE_MS);
}

static void take_end(struct jail *jail, const struct chatshim_error *error)
{
    struct failure failure;

    end_error_line(jail);
    failure_from_session(&failure, error);
    if (error->status != CHATSHIM_CLOSED) {
        log_for(jail, error->message);
        if (jail->calls > 0 || jail->has_failed_call)
            note_crash(jail, &failure);
    }
    stop_with(jail, &failure);
}

static void take_description(struct jail *jail, json_t *server)
{
    static const struct failure too_large = {
        FAILURE_PROTOCOL, "the plugin's instructions and capabilities take more than 256 KiB"};
    struct buffer text = {0};
    bool is_small = rpc_dump(&text, server) && text.length <= LARGEST_DESCRIPTION;

    buffer_free(&text);
    if (!is_small) {
        note_crash(jail, &too_large);
        stop_with(jail, &too_large);
        return;
    }
    jail->state = JAIL_READY;
    jail->server = json_incref(server);
    jail->is_modern =
        revision_is_modern(revision_named(json_object_get(server, "protocolVersion")));
    if (!jail->is_modern && jail->seat->jail == jail)
        jail->seat->past.era = CHATSHIM_ERA_LEGACY;
    notices_update_watches(jail->seat);
    calls_proceed(jail);
}

static void take_reply(struct jail *jail, const struct chatshim_event *event)
{
    enum chatshim_status status = event->error == NULL ? CHATSHIM_OK : event->error->status;
    bool is_answer = status == CHATSHIM_OK || status == CHATSHIM_REJECTED;

    jail->has_replied = true;
    jail->has_failed_call = !is_answer && status != CHATSHIM_CANCELLED;
    if (is_answer)
        jail->timeouts = 0;
    if (status == CHATSHIM_TIMEOUT)
        jail->timeouts++;
    call_take_reply(event->tag, event);
}

static void take_event(struct chatshim *shim, const struct chatshim_event *event, void *context)
{
    struct jail *jail = context;

    (void)shim;
    if (event->kind == CHATSHIM_EVENT_STDERR)
        take_errors(jail, event->bytes, event->size);
    else if (event->kind == CHATSHIM_EVENT_ENDED)
        take_end(jail, event->error);
    else if (jail->state == JAIL_STOPPING) /* Its calls, to which the tags point, are gone. */
        return;
    else if (event->kind == CHATSHIM_EVENT_READY)
        take_description(jail, event->data);
    else if (event->kind == CHATSHIM_EVENT_REQUEST)
        question_take(jail, event);
    else if (event->kind != CHATSHIM_EVENT_REPLY)
        notices_take(jail, event);
    else if (event->tag != NULL)
        take_reply(jail, event);
}

static void release_process(struct jail *jail)
{
    loop_unwatch(chatshim_descriptor(jail->shim));
    chatshim_close(jail->shim);
    jail->shim = NULL;
    metrics.jails--;
    jail->seat->user->jails_running--;
    jails.needs_tending = true;
}

/* The time that passes would also count what other processes take of a busy machine. */
static int64_t processor_time_ns(void)
{
    struct timespec time = {0};

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void take_output(void *owner)
{
    struct jail *jail = owner;
    int64_t start_ns = processor_time_ns();

    jail->has_replied = false;
    if (!chatshim_process(jail->shim)) {
        release_process(jail);
        return;
    }

    int64_t spent_ns = processor_time_ns() - start_ns;
    bool others_wait = metrics.calls_open > jail->calls;

    if (jail->has_replied && (spent_ns < COSTLY_REPLY_NS || !others_wait))
        return;
    if (clock_now_ms() - jail->period_start_ms > PERIOD_MS) {
        jail->period_start_ms = clock_now_ms();
        jail->spent_ns = 0;
    }
    jail->spent_ns += spent_ns;
    if (jail->spent_ns > PERIOD_BUDGET_NS) {
        loop_unwatch(chatshim_descriptor(jail->shim));
        jail->is_paused = true;
        jails.paused++;
    }
}

static int ask_for_process(const int streams[3], void *context)
{
    const struct jail *jail = context;
    const struct seat *seat = jail->seat;
    struct errand errand = {.kind = ERRAND_START_JAIL};

    strlcpy(errand.client, seat->user->client, sizeof errand.client);
    strlcpy(errand.plugin, seat->plugin, sizeof errand.plugin);
    strlcpy(errand.instance, seat->user->instance, sizeof errand.instance);
    strlcpy(errand.variables, jail->variables, sizeof errand.variables);
    return ask_to_start(&errand, streams);
}

/* The kernel is out of memory. A jail that nobody watches could never be ended. */
static void watch(struct jail *jail)
{
    if (!loop_watch(chatshim_descriptor(jail->shim), EPOLLIN, &jail->watcher))
        journal_die("cannot watch a jail: %m");
}

static void launch(struct jail *jail)
{
    json_t *capabilities = eras_capabilities_of(jail->abilities);
    struct chatshim_options options =
        CHATSHIM_OPTIONS(.starter = ask_for_process, .handler = take_event, .context = jail,
                         .client_name = "switchboard-gateway", .capabilities = capabilities,
                         .era = jail->seat->past.era,
                         .timeout_ms = (int)MIN(roster.settings.timeout_ms, HANDSHAKE_MS),
                         .max_message = LARGEST_MESSAGE,
                         .flags = CHATSHIM_KEEP_NUMBERS | CHATSHIM_RELAY);
    struct chatshim_error error;
    struct failure failure;

    jail->shim = chatshim_start(&options, &error);
    json_decref(capabilities);
    if (jail->shim == NULL) {
        failure_from_session(&failure, &error);
        stop_with(jail, &failure);
        return;
    }
    jail->state = JAIL_STARTING;
    jail->started_ms = clock_now_ms();
    metrics.launches++;
    metrics.jails++;
    jail->seat->user->jails_running++;
    watch(jail);
}

/* A plugin may save its state as it ends, and an exclusive one keeps the folder locked till then.
 */
static bool must_wait(const struct jail *jail)
{
    const struct jail *other;

    if (metrics.jails >= jails_limit() ||
        jail->seat->user->jails_running >= roster.settings.jails_per_user)
        return true;
    if (jail->seat->jail_count == 1 || !jail->has_state)
        return false;
    TAILQ_FOREACH(other, &jails.all, by_use)
    if (other->seat == jail->seat && other->shim != NULL &&
        (jail->is_exclusive || other->state == JAIL_STOPPING))
        return true;
    return false;
}

static void free_jail(struct jail *jail)
{
    questions_leave_jail(jail);
    TAILQ_REMOVE(&jails.all, jail, by_use);
    jail->seat->jail_count--;
    json_decref(jail->server);
    json_decref(jail->watched);
    buffer_free(&jail->error_line);
    explicit_bzero(jail->variables, strlen(jail->variables));
    free(jail->variables);
    free(jail);
}

/* The longer a jail has overdrawn its budget, the longer it pauses. */
static void end_pause(struct jail *jail)
{
    int64_t pause_ms = MIN(jail->spent_ns / PERIOD_BUDGET_NS, 20) * PERIOD_MS;

    if (clock_now_ms() - jail->period_start_ms < pause_ms)
        return;
    jail->is_paused = false;
    jails.paused--;
    watch(jail);
}

void jails_tend(void)
{
    if (!jails.needs_tending && jails.paused == 0)
        return;
    jails.needs_tending = false;
    for (struct jail *next = TAILQ_FIRST(&jails.all); next != NULL;) {
        struct jail *jail = next;

        next = TAILQ_NEXT(jail, by_use);
        if (jail->is_paused)
            end_pause(jail);
        else if (jail->state == JAIL_STOPPING && jail->shim == NULL)
            free_jail(jail);
        else if (jail->state == JAIL_WAITING && !must_wait(jail))
            launch(jail);
    }
}

int jails_patience(int longest_ms)
{
    if (jails.needs_tending)
        return 0;
    return jails.paused > 0 ? MIN(longest_ms, PERIOD_MS / 2) : longest_ms;
}

/* Ends the longest idle jail of that user, or with NULL of anyone. */
static bool evict(const struct user *user)
{
    struct jail *jail;

    TAILQ_FOREACH(jail, &jails.all, by_use)
    {
        if (jail->state != JAIL_STOPPING && jail->calls == 0 &&
            (user == NULL || jail->seat->user == user)) {
            metrics.evictions++;
            stop(jail);
            return true;
        }
    }
    return false;
}

static bool make_room(const struct user *user, struct failure *failure)
{
    while (user->jails_held >= roster.settings.jails_per_user)
        if (!evict(user))
            return failure_set(failure, FAILURE_BUSY,
                               "all %zu jails of this user are busy; try again, or raise "
                               "jails_per_user in gateway.ini",
                               user->jails_held);
    while (jails.held >= jails_limit())
        if (!evict(NULL))
            return failure_set(failure, FAILURE_BUSY,
                               "all %zu jails of the gateway are busy; try again, or raise jails "
                               "in gateway.ini",
                               jails.held);
    return true;
}

/* A changed plugin, policy or token may be the cure, so it is tried at once. */
static bool check_past(struct seat *seat, uint64_t version, const char *variables,
                       struct failure *failure)
{
    uint64_t recipe = version;

    for (const char *next = variables; *next != '\0'; next++)
        recipe = recipe * 131 + (unsigned char)*next;
    if (recipe != seat->past.recipe) {
        free(seat->past.last_crash);
        memset(&seat->past, 0, sizeof seat->past);
        seat->past.recipe = recipe;
    }

    int64_t pause_ms = seat->past.pause_until_ms - clock_now_ms();

    return pause_ms <= 0 || seat->past.last_crash == NULL ||
           failure_set(failure, seat->past.last_crash->kind,
                       "%.900s (it has failed %u times, and is tried again in %" PRId64 " s)",
                       seat->past.last_crash->text, seat->past.crashes, (pause_ms + 999) / 1000);
}

static struct jail *add_jail(struct seat *seat, const struct offer *offer, const char *variables)
{
    struct jail *jail = malloc(sizeof *jail);
    char *copy = strdup(variables);

    if (jail == NULL || copy == NULL) {
        free(jail);
        free(copy);
        return NULL;
    }
    *jail = (struct jail){.seat = seat,
                          .version = offer->stamps.sum,
                          .variables = copy,
                          .abilities = seat->abilities,
                          .has_state = offer->manifest.state,
                          .is_exclusive = offer->manifest.exclusive,
                          .watcher = {take_output, jail},
                          .log_level = NO_LOG_LEVEL,
                          .used_ms = clock_now_ms()};
    TAILQ_INSERT_TAIL(&jails.all, jail, by_use);
    jails.held++;
    jails.needs_tending = true;
    seat->user->jails_held++;
    seat->jail_count++;
    seat->jail = jail;
    return jail;
}

/* A legacy plugin hears only once, at its start, which questions it may ask. */
static bool suits(const struct jail *jail, uint64_t version, const char *variables)
{
    bool lacks_ability =
        jail->state == JAIL_READY && !jail->is_modern && jail->abilities != jail->seat->abilities;

    return jail->version == version && strcmp(jail->variables, variables) == 0 && !lacks_ability;
}

struct jail *jail_for(struct seat *seat, const struct offer *offer, const char *variables,
                      unsigned abilities, struct failure *failure)
{
    seat->abilities |= abilities & lasting_abilities;
    if (seat->jail != NULL && !suits(seat->jail, offer->stamps.sum, variables))
        jail_retire(seat->jail);
    if (seat->jail != NULL)
        return seat->jail;
    if (!check_past(seat, offer->stamps.sum, variables, failure) || !make_room(seat->user, failure))
        return NULL;
    failure_set(failure, FAILURE_BUSY, "the gateway is out of memory");
    return add_jail(seat, offer, variables);
}

void jails_sweep(void)
{
    int64_t now = clock_now_ms();
    struct jail *jail;

    TAILQ_FOREACH(jail, &jails.all, by_use)
    {
        if (jail->error_lines > ERROR_LINES_PER_SECOND)
            log_for(jail, "(more of its stderr was dropped)");
        jail->error_lines = 0;
        if (jail->calls == 0 && now - jail->used_ms >= (int64_t)roster.settings.idle_ms)
            stop(jail);
    }
    jails.needs_tending = true;
}

/* Failing a call moves its jail to the list's end, where it is met again, and then is stopping. */
void jails_stop(const struct seat *seat_or_all, const struct failure *failure)
{
    for (struct jail *next = TAILQ_FIRST(&jails.all); next != NULL;) {
        struct jail *jail = next;

        next = TAILQ_NEXT(jail, by_use);
        if (jail->state != JAIL_STOPPING && (seat_or_all == NULL || jail->seat == seat_or_all))
            stop_with(jail, failure);
    }
}
