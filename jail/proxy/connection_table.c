#include "jail/proxy/connection_table.h"

#include "jail/proxy/flow.h"

#include <poll.h>
#include <sys/epoll.h>

static void note_hang_ups(const struct connection_table *table)
{
    struct epoll_event event;
    while (epoll_wait(table->hang_ups, &event, 1, 0) == 1) {
        struct flow *flow = event.data.ptr;
        if (flow->hung_up_at == 0) {
            flow->hung_up_at = fiber_deadline(0);
            connection_probe(&flow->client);
        }
        /* A tunnel is not cancelled: it must first deliver what the client has sent, and then it
         * meets the error itself. */
        if ((event.events & EPOLLERR) && flow->phase != FLOW_TUNNELLING)
            fiber_cancel(flow->fiber);
    }
}

static void watch_hang_ups(void *argument)
{
    const struct connection_table *table = argument;
    while (fiber_wait(table->hang_ups, POLLIN, NO_DEADLINE))
        note_hang_ups(table);
}

bool connection_table_open(struct connection_table *table)
{
    table->hang_ups = epoll_create1(EPOLL_CLOEXEC);
    return table->hang_ups >= 0 && fiber_detach(watch_hang_ups, table);
}

void connection_table_add(struct connection_table *table, struct flow *flow)
{
    struct epoll_event event = {.events = EPOLLRDHUP | EPOLLET, .data.ptr = flow};
    epoll_ctl(table->hang_ups, EPOLL_CTL_ADD, flow->client.socket, &event);
    table->flows[table->count++] = flow;
}

void connection_table_remove(struct connection_table *table, const struct flow *flow)
{
    for (size_t i = 0; i < table->count; i++) {
        if (table->flows[i] == flow) {
            epoll_ctl(table->hang_ups, EPOLL_CTL_DEL, flow->client.socket, NULL);
            table->flows[i] = table->flows[--table->count];
            return;
        }
    }
}

static void evict(struct connection_table *table, struct flow *flow)
{
    connection_table_remove(table, flow);
    connection_abort(&flow->client);
    fiber_cancel(flow->fiber);
}

bool connection_table_make_room(struct connection_table *table)
{
    struct flow *first = NULL;
    if (table->count < CONNECTION_TABLE_SIZE)
        return true;
    note_hang_ups(table);
    for (size_t i = 0; i < table->count; i++) {
        struct flow *flow = table->flows[i];
        if (flow->hung_up_at != 0 && (!first || flow->hung_up_at < first->hung_up_at))
            first = flow;
    }
    if (first)
        evict(table, first);
    return first != NULL;
}

void connection_table_cancel_abandoned_lookups(struct connection_table *table)
{
    for (size_t i = table->count; i > 0; i--) {
        struct flow *flow = table->flows[i - 1];
        if (flow->hung_up_at != 0 && flow->phase == FLOW_LOOKING_UP)
            evict(table, flow);
    }
}
