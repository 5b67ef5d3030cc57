/* What a profile permits can change only where one of its clauses begins or ends. So two profiles
 * are compared by asking both about those addresses and ports. */
#include "admin/revocation/losses.h"

#include "lib/policy/reach.h"

#include <arpa/inet.h>
#include <string.h>

struct comparison {
    struct arena *arena;
    const struct profile *old;
    const struct profile *new;
    struct ranges ranges; /* of all clauses of both; the family is 0 for a clause on any address */
};

static void add_range(const struct clause *clause, void *context)
{
    struct comparison *both = context;
    struct ranges *ranges = &both->ranges;

    ranges->items =
        arena_make_room(both->arena, ranges->items, ranges->count, sizeof(struct range));
    ranges->items[ranges->count++] = clause->range;
}

static bool is_lost(const struct comparison *both, const struct range *point, uint16_t port)
{
    for (enum address_place place = PLACE_ELSEWHERE; place <= PLACE_NEIGHBOUR; place++)
        if (reach_permits(both->old, point->family, point->address, port, place) &&
            !reach_permits(both->new, point->family, point->address, port, place))
            return true;
    return false;
}

static bool loses_port_at(const struct comparison *both, const struct range *point)
{
    for (const struct range *range = both->ranges.items;
         range < both->ranges.items + both->ranges.count; range++) {
        struct port_range ports = range->ports;

        if (ports.first == 0 ||
            (range->family != 0 && !range_contains(range, point->family, point->address)))
            continue;
        if (is_lost(both, point, ports.first) ||
            (ports.last < UINT16_MAX && is_lost(both, point, ports.last + 1)))
            return true;
    }
    return is_lost(both, point, 1);
}

/* After the last address comes the first. */
static struct range first_address_after(struct range range)
{
    for (unsigned bit = range.prefix; bit-- > 0;) {
        uint8_t mask = (uint8_t)(0x80 >> bit % 8);

        range.address[bit / 8] ^= mask;
        if (range.address[bit / 8] & mask)
            break;
    }
    return range;
}

static bool loses_reach(struct comparison *both)
{
    reach_walk(both->old, NULL, add_range, both);
    reach_walk(both->new, NULL, add_range, both);
    for (const struct range *range = both->ranges.items;
         range < both->ranges.items + both->ranges.count; range++) {
        const struct range after = first_address_after(*range);

        if (range->family != 0 && (loses_port_at(both, range) || loses_port_at(both, &after)))
            return true;
    }
    return loses_port_at(both, &(struct range){.family = AF_INET}) ||
           loses_port_at(both, &(struct range){.family = AF_INET6});
}

static const char *site_proxy_of(const struct profile *profile)
{
    return profile->site_proxy.entry != NULL ? profile->site_proxy.entry->value : "";
}

const char *losses_in_profile(struct arena *arena, const struct profile *old,
                              const struct profile *new)
{
    if (strcmp(old->user, new->user) != 0)
        return arena_format(arena, "the user %s", old->user);
    if (old->network == NETWORK_NONE)
        return NULL;
    if (old->dns && !new->dns)
        return "DNS";
    if (strcmp(site_proxy_of(old), site_proxy_of(new)) != 0)
        return "its route to the internet";
    return loses_reach(&(struct comparison){arena, old, new, {0}}) ? "a part of its network" : NULL;
}
