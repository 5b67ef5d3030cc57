#include "iptables/datagram.h"

#include "lib/policy/reach.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* FNV-1a. Only root writes what is hashed, so it has to tell edits apart, not resist forgery. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
#define HASH_PRIME UINT64_C(0x100000001b3)

const struct datagram datagram_always_passed = {"mcp-switchboard-live"};
const struct datagram datagram_always_dropped = {"mcp-switchboard-drop"};

static void mix(uint64_t *hash, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ bytes[i]) * HASH_PRIME;
}

static void mix_number(uint64_t *hash, uint32_t number)
{
    const uint8_t bytes[] = {(uint8_t)number, (uint8_t)(number >> 8), (uint8_t)(number >> 16),
                             (uint8_t)(number >> 24)};

    mix(hash, bytes, sizeof bytes);
}

static void mix_range(uint64_t *hash, const struct range *range)
{
    mix_number(hash, (uint32_t)range->family << 16 | range->prefix);
    mix_number(hash, (uint32_t)range->ports.first << 16 | range->ports.last);
    mix(hash, range->address, sizeof range->address);
}

/* The hash tells whether the profile was edited. No edit changes the clause for neighbours, and
 * each launch confirms that one by itself. */
static void mix_clause(const struct clause *clause, void *hash)
{
    const uint8_t flags[] = {clause->permits, (uint8_t)clause->kind, clause->before_translation};

    if (clause->kind == CLAUSE_NEIGHBOUR)
        return;
    mix(hash, flags, sizeof flags);
    mix_range(hash, &clause->range);
}

static struct datagram format_datagram(const char *kind, uint64_t hash)
{
    struct datagram datagram;

    snprintf(datagram.text, sizeof datagram.text, "%.3s-%016" PRIx64, kind, hash);
    return datagram;
}

struct datagram datagram_of_policy(const struct profile *profile, uid_t uid)
{
    uint64_t hash = HASH_START;

    mix(&hash, (const uint8_t *)profile->name, strlen(profile->name) + 1);
    mix_number(&hash, uid);
    reach_walk(profile, NULL, mix_clause, &hash);
    return format_datagram("net", hash);
}

struct datagram datagram_of_resolvers(const struct resolvers *resolvers)
{
    uint64_t hash = HASH_START;

    for (size_t i = 0; i < resolvers->count; i++)
        mix_range(&hash, &resolvers->items[i]);
    return format_datagram("dns", hash);
}
