/* The parts of the keeper. */
#pragma once

#include "lib/base/problem.h"
#include "lib/policy/neighbour_watch.h"

#include <stdint.h>
#include <sys/types.h>

#define KEEPER_LOG_NAME "mcp-switchboard-keeper"

/* --- table.c: The owned nftables table. Start with zeroes and NEIGHBOUR_WATCH_START. */

struct owned_table {
    struct nft_ctx *library;
    int socket; /* the library's, once there is one: the table lives while any copy is open */
    char name[32];
    char *rules; /* those that are live, or NULL */
    struct neighbour_watch watch;
    char *neighbours;      /* those that the live rules reject, as text */
    bool checks_next_hops; /* the live rules do; see write_next_hop_check */
    bool is_behind;        /* a failure to follow them has been logged */
};

/* Replaces the rules in one transaction. After a failure the old ones stay. */
bool owned_table_load(struct owned_table *table, const char *rules, struct problem *problem);

/* Loads the rules again if the host's neighbours have changed. That needs no profile, so an invalid
 * one cannot hold it up. Call it when watch.announcements is readable, and now and then for
 * retries. */
void owned_table_follow_neighbours(struct owned_table *table);

bool owned_table_has_user(const struct owned_table *table, uid_t uid);

/* --- follow.c: Has the firewall applied when the host's resolvers or neighbours change. Start with
 * zeroes. */

struct follower {
    pid_t applying;  /* or 0 */
    bool saw_change; /* at the last look */
    int64_t next_look_ms;
};

/* Never waits. Returns the milliseconds after which to call it again. */
int follower_step(struct follower *follower, const struct ranges *neighbours);

/* --- ports.c: Kills a jail that is taking all of the host's UDP ports. Start with zeroes. */

struct port_watch {
    pid_t searching; /* or 0 */
    int64_t next_count_ms;
};

/* As follower_step. */
int port_watch_step(struct port_watch *watch, const struct owned_table *table);
