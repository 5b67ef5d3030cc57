/* The circuits that hold a place, and what becomes of one whose client has left.
 *
 * TCP shows a client that has gone just as it shows one that has finished sending and awaits its
 * answer. So a client that hangs up is probed until its kernel disowns it, about two seconds
 * later, and meanwhile it keeps its place only while no one else needs that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    ROSTER_PLACES = 256
};

struct circuit;

struct roster {
    struct circuit *circuits[ROSTER_PLACES];
    size_t count;
    int hang_ups; /* an epoll set of their clients */
};

/* Starts the fiber that watches the clients. */
bool roster_open(struct roster *roster);

/* Says whether a place is free, after ending if need be the circuit that hung up first. */
bool roster_make_room(struct roster *roster);

/* Needs a free place, and a circuit with its client and its fiber. */
void roster_add(struct roster *roster, struct circuit *circuit);

/* Does nothing to a circuit that has lost its place already. */
void roster_remove(struct roster *roster, const struct circuit *circuit);

/* Ends each circuit that waits for a look-up although its client has hung up. */
void roster_end_abandoned_lookups(struct roster *roster);
