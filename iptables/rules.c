#include "iptables/rules.h"

#include "iptables/token.h"
#include "policy/reach.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <string.h>

#define USER_CHAIN MAIN_CHAIN "-%u"
#define REJECT_CHAIN MAIN_CHAIN "-REJECT"

struct chain {
    FILE *output;
    int family;
    uid_t uid;
    const char *last_reason;
};

static void begin_rule(const struct chain *chain)
{
    fprintf(chain->output, "-A " USER_CHAIN, chain->uid);
}

static void write_destination(FILE *output, const struct clause *clause, bool is_original)
{
    struct port_range ports = clause->range.ports;
    char range[RANGE_TEXT_SIZE];

    if (is_original)
        fputs(" -m conntrack --ctstate DNAT", output);
    if (clause->destination == DESTINATION_RANGE) {
        range_format(&clause->range, range);
        fprintf(output, " %s %s", is_original ? "--ctorigdst" : "-d", range);
    }
    if (ports.first != 0)
        fprintf(output, " %s %u", is_original ? "--ctorigdstport" : "--dport", ports.first);
    if (ports.last != ports.first)
        fprintf(output, ":%u", ports.last);
    /* A host that routes IPv6 also answers at the first address of each of its networks. */
    if (clause->destination == DESTINATION_THIS_HOST)
        fputs(" -m addrtype --dst-type LOCAL,ANYCAST", output);
    if (clause->destination == DESTINATION_BROADCAST)
        fputs(" -m addrtype --dst-type BROADCAST", output);
}

/* What is permitted returns to the host's own rules: ours never accept. */
static void write_rule(const struct chain *chain, const struct clause *clause, const char *protocol,
                       bool is_original)
{
    begin_rule(chain);
    fputs(protocol, chain->output);
    write_destination(chain->output, clause, is_original);
    fprintf(chain->output, " -j %s\n", clause->permits ? "RETURN" : REJECT_CHAIN);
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

    if ((clause->destination == DESTINATION_RANGE && clause->range.family != chain->family) ||
        (clause->destination == DESTINATION_BROADCAST && chain->family != AF_INET))
        return;
    if (strcmp(clause->reason, chain->last_reason) != 0)
        fprintf(chain->output, "# %s\n", clause->reason);
    chain->last_reason = clause->reason;
    write_protocols(chain, clause, false);
    if (clause->before_translation)
        write_protocols(chain, clause, true);
}

static void begin_token_rule(const struct chain *chain)
{
    begin_rule(chain);
    fprintf(chain->output, " -d %s -p udp --dport %d",
            chain->family == AF_INET ? "127.0.0.1" : "::1", TOKEN_PORT);
}

/* With the length fixed too, a plugin can put nothing of its own into such a datagram. */
static void write_token(const struct chain *chain, struct token token)
{
    size_t headers = sizeof(struct udphdr) +
                     (chain->family == AF_INET ? sizeof(struct iphdr) : sizeof(struct ip6_hdr));

    begin_token_rule(chain);
    fprintf(chain->output,
            " -m length --length %zu -m string --algo bm --from %zu --string %s -j RETURN\n",
            headers + TOKEN_LENGTH, headers, token.text);
}

static void write_attestation(const struct chain *chain, const struct profile *profile,
                              const struct resolvers *resolvers)
{
    fputs("# each launch asks whether these rules are live and current\n", chain->output);
    write_token(chain, token_of_policy(profile, chain->uid));
    if (profile->dns)
        write_token(chain, token_of_resolvers(resolvers));
    write_token(chain, token_constant);
    begin_token_rule(chain);
    fputs(" -j DROP\n", chain->output);
}

/* The flags catch connections that the host does not track. The direction catches those that began
 * with a SYN cookie, whose SYN-ACK has no owner. */
static void write_no_serving(const struct chain *chain)
{
    fputs("# no serving of TCP connections\n", chain->output);
    begin_rule(chain);
    fputs(" -p tcp --tcp-flags SYN,ACK SYN,ACK -j " REJECT_CHAIN "\n", chain->output);
    begin_rule(chain);
    fputs(" -p tcp -m conntrack --ctdir REPLY -j " REJECT_CHAIN "\n", chain->output);
}

static void write_member(FILE *output, const struct roster *roster, const struct member *member,
                         int family)
{
    const struct profile *profile = member->profile;
    struct chain chain = {output, family, member->uid, ""};

    fprintf(output, "\n:" USER_CHAIN " - [0:0]\n", member->uid);
    fprintf(output,
            "-A " MAIN_CHAIN " -m owner --uid-owner %u -m comment --comment \"%s%s\" -j " USER_CHAIN
            "\n",
            member->uid, profile ? "profile " : "jails with no profile",
            profile ? profile->name : "", member->uid);
    if (profile == NULL) {
        write_rule(&chain, &(struct clause){.destination = DESTINATION_ANY}, "", false);
        return;
    }
    write_attestation(&chain, profile, &roster->resolvers);
    if (profile->network != NETWORK_NONE)
        write_no_serving(&chain);
    reach_walk(profile, &roster->resolvers, write_clause, &chain);
}

void rules_write(FILE *output, const struct roster *roster, int family)
{
    if (roster->first == NULL)
        return;
    /* An ICMP error would leave some TCP connections waiting. */
    fputs(":" MAIN_CHAIN " - [0:0]\n"
          ":" REJECT_CHAIN " - [0:0]\n"
          "-I " MAIN_JUMP "\n"
          "-A " REJECT_CHAIN " -p tcp -j REJECT --reject-with tcp-reset\n"
          "-A " REJECT_CHAIN " -j REJECT\n",
          output);
    for (const struct member *member = roster->first; member != NULL; member = member->next)
        write_member(output, roster, member, family);
}
