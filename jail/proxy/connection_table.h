/* The flows that hold a place, and what becomes of one whose client has left.
 *
 * TCP shows a client that has gone just as it shows one that has finished sending and awaits its
 * answer. So a client that hangs up is probed until its kernel disowns it, about two seconds
 * later, and meanwhile it keeps its place only while no one else needs that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    CONNECTION_TABLE_SIZE = 256
};

struct flow;

struct connection_table {
    struct flow *flows[CONNECTION_TABLE_SIZE];
    size_t count;
    int hang_ups; /* an epoll set of their clients */
};

/* Starts the fiber that watches the clients. */
bool connection_table_open(struct connection_table *table);

/* Says whether a place is free, after ending if need be the flow that hung up first. */
bool connection_table_make_room(struct connection_table *table);

/* Needs a free place, and a flow with its client and its fiber. */
void connection_table_add(struct connection_table *table, struct flow *flow);

/* Does nothing to a flow that has lost its place already. */
void connection_table_remove(struct connection_table *table, const struct flow *flow);

/* Ends each flow that waits for a look-up although its client has hung up. */
void connection_table_cancel_abandoned_lookups(struct connection_table *table);
