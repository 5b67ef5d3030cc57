#include "lib/policy/reach.h"

#include <netinet/in.h>
#include <string.h>

enum {
    DNS_PORT = 53,
    DNS_OVER_TLS_PORT = 853,
    IPV4_IN_IPV6 = 12, /* where mapped and NAT64 addresses hold their IPv4 address */
};

struct clause_walk {
    const struct profile *profile;
    clause_visitor *visit;
    void *context;
};

static struct clause anywhere(enum clause_kind kind, const char *reason)
{
    return (struct clause){.kind = kind, .reason = reason};
}

static struct clause within(const struct range *range, const char *reason)
{
    return (struct clause){.kind = CLAUSE_RANGE, .range = *range, .reason = reason};
}

static struct clause at_port(struct clause clause, uint16_t port)
{
    clause.range.ports = (struct port_range){port, port};
    return clause;
}

static struct clause translated_or_not(struct clause clause)
{
    clause.before_translation = true;
    return clause;
}

static void permit(const struct clause_walk *walk, struct clause clause)
{
    clause.permits = true;
    walk->visit(&clause, walk->context);
}

struct range reach_under_nat64(const struct range *ipv4)
{
    struct range range = {
        AF_INET6, {0, 0x64, 0xff, 0x9b}, 8 * IPV4_IN_IPV6 + ipv4->prefix, ipv4->ports};

    memcpy(range.address + IPV4_IN_IPV6, ipv4->address, sizeof(struct in_addr));
    return range;
}

static void reject(const struct clause_walk *walk, struct clause clause)
{
    walk->visit(&clause, walk->context);
    if (clause.range.family != AF_INET)
        return;
    clause.range = reach_under_nat64(&clause.range);
    clause.before_translation = false;
    walk->visit(&clause, walk->context);
}

static void permit_listed_ports(const struct clause_walk *walk, struct clause clause)
{
    if (!walk->profile->limits_ports)
        permit(walk, clause);
    for (size_t i = 0; i < walk->profile->port_count; i++) {
        clause.range.ports = walk->profile->ports[i];
        permit(walk, clause);
    }
}

typedef void decision(const struct clause_walk *walk, struct clause clause);

static void decide_known(const struct clause_walk *walk, enum range_kind kind, decision *decide)
{
    for (size_t i = 0; i < reach_range_count; i++) {
        struct clause clause = within(&reach_ranges[i].range, reach_ranges[i].reason);

        /* Container platforms redirect the metadata address to an agent on the host. */
        clause.before_translation = kind == RANGE_FORBIDDEN;
        if (reach_ranges[i].kind == kind)
            decide(walk, clause);
    }
}

static void decide_local(const struct clause_walk *walk, decision *decide)
{
    decide(walk, anywhere(CLAUSE_THIS_HOST, "this host"));
    decide_known(walk, RANGE_LOCAL, decide);
    for (size_t i = 0; i < walk->profile->lan.count; i++)
        decide(walk, within(&walk->profile->lan.items[i], "lan"));
}

static void permit_site_proxy(const struct clause_walk *walk)
{
    const struct site_proxy *site = &walk->profile->site_proxy;
    struct clause clause = translated_or_not(within(&site->address, "the site's proxy"));

    clause.is_detour = true;
    if (site->host.is_address)
        permit(walk, clause);
}

static void decide_exceptions(const struct clause_walk *walk, const struct resolvers *resolvers)
{
    const struct profile *profile = walk->profile;

    for (size_t i = 0; profile->dns && resolvers != NULL && i < resolvers->count; i++)
        permit(walk,
               translated_or_not(at_port(within(&resolvers->items[i], "resolver"), DNS_PORT)));
    decide_known(walk, RANGE_FORBIDDEN, reject);
    reject(walk, anywhere(CLAUSE_BROADCAST, "broadcast"));
    permit_site_proxy(walk);
    for (size_t i = 0; i < profile->allow.count; i++)
        permit(walk, translated_or_not(within(&profile->allow.items[i], "allow")));
    for (size_t i = 0; i < profile->deny.count; i++)
        reject(walk, translated_or_not(within(&profile->deny.items[i], "deny")));
    if (profile->dns)
        return;

    struct clause dns = translated_or_not(anywhere(CLAUSE_ANY, "DNS is off"));

    reject(walk, at_port(dns, DNS_PORT));
    reject(walk, at_port(dns, DNS_OVER_TLS_PORT));
}

void reach_walk(const struct profile *profile, const struct resolvers *resolvers,
                clause_visitor *visit, void *context)
{
    const struct clause_walk walk = {profile, visit, context};

    if (profile->network != NETWORK_NONE)
        decide_exceptions(&walk, resolvers);
    if (profile->network == NETWORK_LOCAL)
        decide_local(&walk, permit_listed_ports);
    if (profile->network == NETWORK_EXTERNAL) {
        decide_local(&walk, reject);
        decide_known(&walk, RANGE_RESERVED, reject);
        reject(&walk, anywhere(CLAUSE_NEIGHBOUR, "on this host's links"));
        permit_listed_ports(&walk, anywhere(CLAUSE_ANY, "the internet"));
    }
    reject(&walk, anywhere(CLAUSE_ANY, "everything else"));
}

struct question {
    int family;
    const uint8_t *address;
    uint16_t port;
    enum address_place place;
    bool is_answered;
    bool answer;
};

static bool matches(const struct clause *clause, const struct question *question)
{
    struct port_range ports = clause->range.ports;

    if (ports.first != 0 && (question->port < ports.first || question->port > ports.last))
        return false;
    if (clause->kind == CLAUSE_RANGE)
        return range_contains(&clause->range, question->family, question->address);
    return clause->kind == CLAUSE_ANY ||
           (clause->kind == CLAUSE_THIS_HOST && question->place == PLACE_THIS_HOST) ||
           (clause->kind == CLAUSE_NEIGHBOUR && question->place == PLACE_NEIGHBOUR);
}

static void answer(const struct clause *clause, void *context)
{
    struct question *question = context;

    if (!question->is_answered && !clause->is_detour && matches(clause, question)) {
        question->is_answered = true;
        question->answer = clause->permits;
    }
}

bool reach_permits(const struct profile *profile, int family, const uint8_t *address, uint16_t port,
                   enum address_place place)
{
    static const uint8_t mapped[IPV4_IN_IPV6] = {[10] = 0xff, [11] = 0xff};
    struct question question = {family, address, port, place, false, false};

    if (family != AF_INET && family != AF_INET6)
        return false;
    if (family == AF_INET6 && memcmp(address, mapped, sizeof mapped) == 0) {
        question.family = AF_INET;
        question.address += sizeof mapped;
    }
    reach_walk(profile, NULL, answer, &question);
    return question.answer;
}
