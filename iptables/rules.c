#include "iptables/rules.h"

#include "iptables/datagram.h"
#include "lib/policy/reach.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <string.h>

#define USER_CHAIN MAIN_CHAIN "-%u"
#define REJECT_CHAIN MAIN_CHAIN "-REJECT"
#define NEIGHBOUR_CHAIN MAIN_CHAIN "-NEIGHBOURS"

struct chain {
    struct buffer *output;
    int family;
    uid_t uid;
    const char *last_reason;
};

static void begin_rule(const struct chain *chain)
{
    buffer_add_format(chain->output, "-A " USER_CHAIN, chain->uid);
}

static void write_destination(struct buffer *output, const struct clause *clause, bool is_original)
{
    struct port_range ports = clause->range.ports;
    char range[RANGE_TEXT_SIZE];

    if (is_original)
        buffer_add_string(output, " -m conntrack --ctstate DNAT");
    if (clause->kind == CLAUSE_RANGE) {
        range_format(&clause->range, range);
        buffer_add_format(output, " %s %s", is_original ? "--ctorigdst" : "-d", range);
    }
    if (ports.first != 0)
        buffer_add_format(output, " %s %u", is_original ? "--ctorigdstport" : "--dport",
                          ports.first);
    if (ports.last != ports.first)
        buffer_add_format(output, ":%u", ports.last);
    /* A host that routes IPv6 also answers at the first address of each of its networks. */
    if (clause->kind == CLAUSE_THIS_HOST)
        buffer_add_string(output, " -m addrtype --dst-type LOCAL,ANYCAST");
    if (clause->kind == CLAUSE_BROADCAST)
        buffer_add_string(output, " -m addrtype --dst-type BROADCAST");
}

/* A permitted packet gets RETURN, never ACCEPT, so the host's own rules still apply to it. */
static const char *target_of(const struct clause *clause)
{
    if (clause->kind == CLAUSE_NEIGHBOUR)
        return NEIGHBOUR_CHAIN;
    return clause->permits ? "RETURN" : REJECT_CHAIN;
}

static void write_rule(const struct chain *chain, const struct clause *clause, const char *protocol,
                       bool is_original)
{
    begin_rule(chain);
    buffer_add_string(chain->output, protocol);
    write_destination(chain->output, clause, is_original);
    buffer_add_format(chain->output, " -j %s\n", target_of(clause));
}

static void write_protocols(const struct chain *chain, const struct clause *clause,
                            bool is_original)
{
    if (clause->range.ports.first == 0) {
        write_rule(chain, clause, "", is_original);
    } else {
        write_rule(chain, clause, " -p tcp", is_original);
        write_rule(chain, clause, " -p udp", is_original);
    }
}

static void write_clause(const struct clause *clause, void *context)
{
    struct chain *chain = context;

    if ((clause->kind == CLAUSE_RANGE && clause->range.family != chain->family) ||
        (clause->kind == CLAUSE_BROADCAST && chain->family != AF_INET))
        return;
    if (strcmp(clause->reason, chain->last_reason) != 0)
        buffer_add_format(chain->output, "# %s\n", clause->reason);
    chain->last_reason = clause->reason;
    write_protocols(chain, clause, false);
    if (clause->before_translation)
        write_protocols(chain, clause, true);
}

static void begin_datagram_rule(const struct chain *chain)
{
    begin_rule(chain);
    buffer_add_format(chain->output, " -d %s -p udp --dport %d",
                      chain->family == AF_INET ? "127.0.0.1" : "::1", DATAGRAM_PORT);
}

/* The rule also fixes the length, so a plugin cannot use a probe to carry data of its own. */
static void write_datagram(const struct chain *chain, struct datagram datagram)
{
    size_t headers = sizeof(struct udphdr) +
                     (chain->family == AF_INET ? sizeof(struct iphdr) : sizeof(struct ip6_hdr));

    begin_datagram_rule(chain);
    buffer_add_format(
        chain->output,
        " -m length --length %zu -m string --algo bm --from %zu --string %s -j RETURN\n",
        headers + DATAGRAM_LENGTH, headers, datagram.text);
}

static void write_probe_rules(const struct chain *chain, const struct profile *profile,
                              const struct resolvers *resolvers)
{
    buffer_add_string(chain->output,
                      "# each launch asks whether these rules are live and current\n");
    write_datagram(chain, datagram_of_policy(profile, chain->uid));
    if (profile->dns)
        write_datagram(chain, datagram_of_resolvers(resolvers));
    write_datagram(chain, datagram_always_passed);
    begin_datagram_rule(chain);
    buffer_add_string(chain->output, " -j DROP\n");
}

/* Stops a plugin from accepting TCP connections. The first rule rejects its SYN-ACK, even without
 * connection tracking. A SYN-ACK sent with a SYN cookie has no owning socket and escapes that rule,
 * so the second rejects all later packets in the reply direction. */
static void write_no_serving(const struct chain *chain)
{
    buffer_add_string(chain->output, "# no serving of TCP connections\n");
    begin_rule(chain);
    buffer_add_string(chain->output, " -p tcp --tcp-flags SYN,ACK SYN,ACK -j " REJECT_CHAIN "\n");
    begin_rule(chain);
    buffer_add_string(chain->output, " -p tcp -m conntrack --ctdir REPLY -j " REJECT_CHAIN "\n");
}

static void write_user(struct buffer *output, const struct firewall_users *users,
                       const struct firewall_user *user, int family)
{
    const struct profile *profile = user->profile;
    struct chain chain = {output, family, user->uid, ""};

    buffer_add_format(output, "\n:" USER_CHAIN " - [0:0]\n", user->uid);
    buffer_add_format(output,
                      "-A " MAIN_CHAIN
                      " -m owner --uid-owner %u -m comment --comment \"%s%s\" -j " USER_CHAIN "\n",
                      user->uid, profile ? "profile " : "jails with no profile",
                      profile ? profile->name : "", user->uid);
    if (profile == NULL) {
        write_rule(&chain, &(struct clause){.kind = CLAUSE_ANY}, "", false);
        return;
    }
    write_probe_rules(&chain, profile, &users->resolvers);
    if (profile->network != NETWORK_NONE)
        write_no_serving(&chain);
    reach_walk(profile, &users->reachable_resolvers, write_clause, &chain);
}

static void write_neighbours(struct buffer *output, const struct ranges *neighbours, int family)
{
    char range[RANGE_TEXT_SIZE];

    buffer_add_string(output, "\n:" NEIGHBOUR_CHAIN " - [0:0]\n"
                              "# the public addresses on this host's links at present\n");
    for (size_t i = 0; i < neighbours->count; i++) {
        range_format(&neighbours->items[i], range);
        if (neighbours->items[i].family == family)
            buffer_add_format(output, "-A " NEIGHBOUR_CHAIN " -d %s -j " REJECT_CHAIN "\n", range);
    }
}

void rules_write(struct buffer *output, const struct firewall_users *users, int family)
{
    if (users->first == NULL)
        return;
    /* An ICMP error would leave some TCP connections waiting. */
    buffer_add_string(output, ":" MAIN_CHAIN " - [0:0]\n"
                              ":" REJECT_CHAIN " - [0:0]\n"
                              "-I " MAIN_JUMP "\n"
                              "-A " REJECT_CHAIN " -p tcp -j REJECT --reject-with tcp-reset\n"
                              "-A " REJECT_CHAIN " -j REJECT\n");
    write_neighbours(output, &users->neighbours, family);
    for (const struct firewall_user *user = users->first; user != NULL; user = user->next)
        write_user(output, users, user, family);
}
