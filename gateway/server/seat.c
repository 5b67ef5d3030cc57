#include "gateway/server/seat.h"

#include "gateway/server/roster.h"
#include "lib/base/clock.h"

#include <bsd/string.h>
#include <search.h>
#include <stdlib.h>

enum {
    FORGET_MS = 60 * 60 * 1000,
    MOST_EMPTY_SEATS = 10000, /* past this, the longest unused are forgotten early */
};

static void *user_tree;
static LIST_HEAD(, user) users;
static TAILQ_HEAD(, seat) seats = TAILQ_HEAD_INITIALIZER(seats); /* the longest unused first */
static size_t seat_count;

static int compare_instances(const void *one, const void *other)
{
    return strcmp(one, other);
}

static struct user *user_of(const struct asker *asker)
{
    struct user **found = tfind(asker->instance, &user_tree, compare_instances);
    struct user *user = found != NULL ? *found : calloc(1, sizeof *user);

    if (found != NULL || user == NULL)
        return user;
    strlcpy(user->instance, asker->instance, sizeof user->instance);
    strlcpy(user->client, asker->client, sizeof user->client);
    if (tsearch(user, &user_tree, compare_instances) == NULL) {
        free(user);
        return NULL;
    }
    LIST_INSERT_HEAD(&users, user, link);
    return user;
}

bool seats_admit(struct exchange *exchange, struct failure *failure)
{
    struct user *user = user_of(&exchange->asker);

    if (user == NULL)
        return failure_set(failure, FAILURE_BUSY, "the gateway is out of memory");
    if (user->share.exchanges >= SHARE_MOST_EXCHANGES || user->share.bytes >= SHARE_MOST_BYTES)
        return failure_set(failure, FAILURE_TOO_MANY,
                           "a user may have %d requests or %d MiB open; let some finish",
                           SHARE_MOST_EXCHANGES, SHARE_MOST_BYTES >> 20);
    exchange->share = &user->share;
    user->share.exchanges++;
    return true;
}

static struct seat *add_seat(struct user *user, const char *plugin)
{
    struct seat *seat = calloc(1, sizeof *seat);

    if (seat == NULL)
        return NULL;
    seat->user = user;
    strlcpy(seat->plugin, plugin, sizeof seat->plugin);
    TAILQ_INIT(&seat->calls);
    TAILQ_INIT(&seat->sessions);
    LIST_INSERT_HEAD(&user->seats, seat, link);
    seat_count++;
    return seat;
}

struct seat *seat_of(const struct exchange *exchange, const char *plugin)
{
    struct user *user = user_of(&exchange->asker);
    struct seat *seat = LIST_FIRST(&user->seats);

    while (seat != NULL && strcmp(seat->plugin, plugin) != 0)
        seat = LIST_NEXT(seat, link);
    if (seat != NULL)
        TAILQ_REMOVE(&seats, seat, by_use);
    else if ((seat = add_seat(user, plugin)) == NULL)
        return NULL;
    TAILQ_INSERT_TAIL(&seats, seat, by_use);
    seat->used_ms = clock_now_ms();
    return seat;
}

static bool is_empty(const struct seat *seat)
{
    return seat->jail_count == 0 && TAILQ_EMPTY(&seat->calls) && LIST_EMPTY(&seat->listeners);
}

static void forget(struct seat *seat)
{
    sessions_free(seat);
    json_decref(seat->mirrors);
    free(seat->past.last_crash);
    LIST_REMOVE(seat, link);
    TAILQ_REMOVE(&seats, seat, by_use);
    seat_count--;
    free(seat);
}

/* A jail under an older policy goes without waiting for the next request. */
static void follow_policy(struct seat *seat)
{
    static const struct failure removed = {FAILURE_REFUSED,
                                           "the client may no longer use this plugin"};
    const struct member *member = roster_find(seat->user->client);
    const struct client_plugin *plugin =
        member == NULL ? NULL : client_find_plugin(&member->client, seat->plugin);

    if (plugin == NULL) {
        notices_end_streams(seat, NULL);
        jails_stop(seat, &removed);
        return;
    }
    notices_sweep(seat, member->version);

    uint64_t version = offer_of(plugin)->stamps.sum;

    if (seat->jail != NULL && seat->jail->version != version)
        jail_retire(seat->jail);
    if (seat->version != version)
        notices_announce(seat, "notifications/tools/list_changed", NULL);
    seat->version = version;
}

void seats_sweep(void)
{
    int64_t now = clock_now_ms();

    for (struct seat *next = TAILQ_FIRST(&seats); next != NULL;) {
        struct seat *seat = next;

        next = TAILQ_NEXT(seat, by_use);
        calls_sweep(seat);
        if (!is_empty(seat))
            follow_policy(seat);
        else if (now - seat->used_ms > FORGET_MS || seat_count > MOST_EMPTY_SEATS + jails_limit())
            forget(seat);
    }
    for (struct user *next = LIST_FIRST(&users); next != NULL;) {
        struct user *user = next;

        next = LIST_NEXT(user, link);
        if (!LIST_EMPTY(&user->seats) || user->share.exchanges > 0)
            continue;
        tdelete(user, &user_tree, compare_instances);
        LIST_REMOVE(user, link);
        free(user);
    }
}

void seats_end_streams(void)
{
    struct seat *seat;

    TAILQ_FOREACH(seat, &seats, by_use)
    notices_end_streams(seat, NULL);
}
