/* Connects by Happy Eyeballs (RFC 8305). It tries IPv6 and IPv4 addresses alternately, and starts
 * the next attempt when the previous one fails or has run for HEAD_START_MS. The first to connect
 * wins. Each running attempt occupies one of a few lanes. */
#include "jail/proxy/address.h"

#include "jail/proxy/fiber.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    HEAD_START_MS = 200,
    RACE_MS = 30000, /* counted from the start of the last attempt */
    LANE_COUNT = 4,  /* when all are busy, a new attempt replaces the oldest */
};

struct race {
    const struct addresses *addresses;
    bool is_tried[ADDRESSES_MAX];
    size_t tried_count;
    sa_family_t last_family;
    int events;            /* an epoll set of the lanes */
    int lanes[LANE_COUNT]; /* sockets, or -1 */
    size_t entered[LANE_COUNT];
    size_t running_count;
    int error;
};

static const union address *choose_next_address(struct race *race)
{
    const union address *items = race->addresses->items;
    size_t next = 0;
    while (race->is_tried[next])
        next++;
    for (size_t i = next; i < race->addresses->count; i++) {
        if (!race->is_tried[i] && items[i].any.sa_family != race->last_family) {
            next = i;
            break;
        }
    }
    race->is_tried[next] = true;
    race->tried_count++;
    race->last_family = items[next].any.sa_family;
    return &items[next];
}

static void clear_lane(struct race *race, size_t lane)
{
    if (race->lanes[lane] < 0)
        return;
    /* A child forked for a look-up may briefly share this socket, and then close() alone would
     * leave it in the epoll set. */
    epoll_ctl(race->events, EPOLL_CTL_DEL, race->lanes[lane], NULL);
    close(race->lanes[lane]);
    race->lanes[lane] = -1;
    race->entered[lane] = 0;
    race->running_count--;
}

static size_t free_a_lane(struct race *race)
{
    size_t oldest = 0;
    for (size_t lane = 1; lane < LANE_COUNT; lane++)
        if (race->entered[lane] < race->entered[oldest])
            oldest = lane;
    clear_lane(race, oldest);
    return oldest;
}

static bool start_next_attempt(struct race *race)
{
    const union address *address = choose_next_address(race);
    const size_t lane = free_a_lane(race);
    struct epoll_event event = {.events = EPOLLOUT, .data.u64 = lane};
    const int attempt =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (attempt < 0) {
        race->error = errno;
        return false;
    }
    race->lanes[lane] = attempt;
    race->entered[lane] = race->tried_count;
    race->running_count++;
    const bool is_under_way =
        connect(attempt, &address->any, sizeof *address) == 0 || errno == EINPROGRESS;
    if (is_under_way && epoll_ctl(race->events, EPOLL_CTL_ADD, attempt, &event) == 0)
        return true;
    race->error = errno;
    clear_lane(race, lane);
    return false;
}

/* Collects the result of one finished attempt. Returns its socket if it has connected, or -1. */
static int collect_attempt(struct race *race)
{
    struct epoll_event event;
    socklen_t size = sizeof race->error;
    if (epoll_wait(race->events, &event, 1, 0) != 1)
        return -1;
    const size_t lane = event.data.u64;
    const int attempt = race->lanes[lane];
    if (getsockopt(attempt, SOL_SOCKET, SO_ERROR, &race->error, &size) != 0 || race->error != 0) {
        clear_lane(race, lane);
        return -1;
    }
    race->lanes[lane] = -1;
    return attempt;
}

static int run_race(struct race *race)
{
    const size_t count = race->addresses->count;
    int64_t deadline = 0;
    int winner = -1;
    while (winner < 0) {
        if (race->tried_count < count) {
            const bool has_started = start_next_attempt(race);
            const bool is_last = race->tried_count == count;
            if (!has_started && !is_last)
                continue;
            deadline = fiber_deadline(is_last ? RACE_MS : HEAD_START_MS);
        }
        if (race->running_count == 0)
            break;
        if (fiber_wait(race->events, POLLIN, deadline)) {
            winner = collect_attempt(race);
        } else if (errno == ECANCELED || race->tried_count == count) {
            race->error = errno;
            break;
        }
    }
    return winner;
}

int address_race(const struct addresses *addresses)
{
    struct race race = {.addresses = addresses, .events = epoll_create1(EPOLL_CLOEXEC)};
    if (race.events < 0)
        return -1;
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        race.lanes[lane] = -1;
    const int winner = run_race(&race);
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        clear_lane(&race, lane);
    close(race.events);
    errno = race.error;
    return winner;
}
