/* The table of open flows, which limits how many connections a plugin may have.
 *
 * In TCP, a client that has exited looks the same as one that has only finished sending and awaits
 * its response. So when a client hangs up, the proxy sends it keep-alive probes, which fail after
 * about two seconds if it is gone. Until then its flow stays, unless the table is full and a new
 * connection needs the slot. */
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
    int hang_ups; /* an epoll set that reports when a client hangs up */
};

/* Starts the fiber that watches the clients. */
bool connection_table_open(struct connection_table *table);

/* Returns whether a slot is free. If the table is full, it first evicts the flow whose client hung
 * up longest ago, if there is one. */
bool connection_table_make_room(struct connection_table *table);

/* There must be a free slot, and the flow must already have its client and its fiber. */
void connection_table_add(struct connection_table *table, struct flow *flow);

/* Does nothing if the flow has already been evicted. */
void connection_table_remove(struct connection_table *table, const struct flow *flow);

/* Ends each flow that waits for a look-up although its client has hung up. */
void connection_table_cancel_abandoned_lookups(struct connection_table *table);
