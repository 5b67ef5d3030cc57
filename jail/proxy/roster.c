#include "jail/proxy/roster.h"

#include "jail/proxy/circuit.h"

#include <poll.h>
#include <sys/epoll.h>

static void note_hang_ups(const struct roster *roster)
{
    struct epoll_event event;
    while (epoll_wait(roster->hang_ups, &event, 1, 0) == 1) {
        struct circuit *circuit = event.data.ptr;
        if (circuit->hung_up_at == 0) {
            circuit->hung_up_at = fiber_deadline(0);
            connection_probe(&circuit->client);
        }
        /* A tunnel first delivers what the client left, and then sees the error for itself. */
        if ((event.events & EPOLLERR) && circuit->phase != CIRCUIT_TUNNELLING)
            fiber_cancel(circuit->fiber);
    }
}

static void watch(void *argument)
{
    const struct roster *roster = argument;
    while (fiber_wait(roster->hang_ups, POLLIN, NO_DEADLINE))
        note_hang_ups(roster);
}

bool roster_open(struct roster *roster)
{
    roster->hang_ups = epoll_create1(EPOLL_CLOEXEC);
    return roster->hang_ups >= 0 && fiber_detach(watch, roster);
}

void roster_add(struct roster *roster, struct circuit *circuit)
{
    struct epoll_event event = {.events = EPOLLRDHUP | EPOLLET, .data.ptr = circuit};
    epoll_ctl(roster->hang_ups, EPOLL_CTL_ADD, circuit->client.socket, &event);
    roster->circuits[roster->count++] = circuit;
}

void roster_remove(struct roster *roster, const struct circuit *circuit)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->circuits[i] == circuit) {
            epoll_ctl(roster->hang_ups, EPOLL_CTL_DEL, circuit->client.socket, NULL);
            roster->circuits[i] = roster->circuits[--roster->count];
            return;
        }
    }
}

static void evict(struct roster *roster, struct circuit *circuit)
{
    roster_remove(roster, circuit);
    connection_abort(&circuit->client);
    fiber_cancel(circuit->fiber);
}

bool roster_make_room(struct roster *roster)
{
    struct circuit *first = NULL;
    if (roster->count < ROSTER_PLACES)
        return true;
    note_hang_ups(roster);
    for (size_t i = 0; i < roster->count; i++) {
        struct circuit *circuit = roster->circuits[i];
        if (circuit->hung_up_at != 0 && (!first || circuit->hung_up_at < first->hung_up_at))
            first = circuit;
    }
    if (first)
        evict(roster, first);
    return first != NULL;
}

void roster_end_abandoned_lookups(struct roster *roster)
{
    for (size_t i = roster->count; i > 0; i--) {
        struct circuit *circuit = roster->circuits[i - 1];
        if (circuit->hung_up_at != 0 && circuit->phase == CIRCUIT_LOOKING_UP)
            evict(roster, circuit);
    }
}
