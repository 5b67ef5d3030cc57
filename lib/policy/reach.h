/* What a profile may reach, as one ordered list of clauses in which the first match decides. The
 * rules, their fingerprint and reach_permits all come from this list. Nothing here does I/O. */
#pragma once

#include "lib/policy/profile.h"

enum {
    RESOLVERS_MAX = 8
};

/* The host's DNS resolvers. */
struct resolvers {
    struct range items[RESOLVERS_MAX];
    size_t count;
};

/* reach_ranges.c lists the address ranges that are not simply "the internet". */
enum range_kind {
    RANGE_FORBIDDEN, /* no profile reaches it, whatever `allow` says */
    RANGE_LOCAL,     /* `local` reaches it, and `external` does not */
    RANGE_RESERVED,  /* neither does, unless `allow` or `lan` names it */
};

struct known_range {
    enum range_kind kind;
    const char *reason;
    struct range range;
};

extern const struct known_range reach_ranges[];
extern const size_t reach_range_count;

/* Which destinations a clause is about. */
enum clause_kind {
    CLAUSE_ANY,
    CLAUSE_RANGE,
    CLAUSE_THIS_HOST, /* any address that the host has at that moment */
    CLAUSE_BROADCAST, /* that of any attached IPv4 network */
    CLAUSE_NEIGHBOUR, /* any that lib/policy/neighbours.h lists at that moment */
};

struct clause {
    bool permits;
    enum clause_kind kind;
    struct range range;      /* its ports count for every kind of clause */
    bool before_translation; /* also matches what the plugin asked for, before any DNAT */
    bool is_detour; /* to the site's proxy: our proxy's way out, and no destination for a plugin */
    const char *reason;
};

typedef void clause_visitor(const struct clause *clause, void *context);

/* Visits each clause in order. The last matches everything. `resolvers` may be NULL. */
void reach_walk(const struct profile *profile, const struct resolvers *resolvers,
                clause_visitor *visit, void *context);

/* A NAT64 gateway gives every IPv4 address a second name, in 64:ff9b::/96. */
struct range reach_under_nat64(const struct range *ipv4);

/* Where an address lies, as only the kernel knows. */
enum address_place {
    PLACE_ELSEWHERE,
    PLACE_THIS_HOST,
    PLACE_NEIGHBOUR,
};

/* Whether the profile's rules let a connection through, the exceptions for resolvers and the
 * site's proxy aside. `address` is 4 or 16 bytes in network order, and may be IPv4-mapped; `port`
 * is in host order. */
bool reach_permits(const struct profile *profile, int family, const uint8_t *address, uint16_t port,
                   enum address_place place);
