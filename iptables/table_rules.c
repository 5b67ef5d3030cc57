#include "iptables/table_rules.h"

#include "iptables/datagram.h"
#include "iptables/keeper_socket.h"
#include "lib/policy/paths.h"

#include <inttypes.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/socket.h>

#define REJECT "goto " KEEPER_REFUSE_CHAIN

enum {
    WORD_BYTES = 4
};

struct table_chain {
    struct buffer *output;
    const char *last_reason;
};

static void write_rule(struct buffer *output, const struct clause *clause, bool is_original)
{
    struct port_range ports = clause->range.ports;
    char range[RANGE_TEXT_SIZE];

    buffer_add_string(output, is_original ? "    ct status dnat " : "    ");
    if (clause->kind == CLAUSE_RANGE) {
        range_format(&clause->range, range);
        buffer_add_format(output, "%s%s daddr %s ", is_original ? "ct original " : "",
                          clause->range.family == AF_INET ? "ip" : "ip6", range);
    }
    if (clause->kind == CLAUSE_THIS_HOST)
        buffer_add_string(output, "fib daddr type { local, anycast } ");
    if (clause->kind == CLAUSE_BROADCAST)
        buffer_add_string(output, "meta nfproto ipv4 fib daddr type broadcast ");
    if (ports.first != 0) {
        buffer_add_format(output, "meta l4proto { tcp, udp } %s %u",
                          is_original ? "ct original proto-dst" : "th dport", ports.first);
        if (ports.last != ports.first)
            buffer_add_format(output, "-%u", ports.last);
        buffer_add_string(output, " ");
    }
    if (clause->kind == CLAUSE_NEIGHBOUR)
        buffer_add_string(output, "jump " KEEPER_NEIGHBOUR_CHAIN "\n");
    else
        buffer_add_string(output, clause->permits ? "return\n" : REJECT "\n");
}

static void write_clause(const struct clause *clause, void *context)
{
    struct table_chain *chain = context;

    if (strcmp(clause->reason, chain->last_reason) != 0)
        buffer_add_format(chain->output, "    # %s\n", clause->reason);
    chain->last_reason = clause->reason;
    write_rule(chain->output, clause, false);
    if (clause->before_translation)
        write_rule(chain->output, clause, true);
}

static const char *const probe_targets[] = {"ip daddr 127.0.0.1", "ip6 daddr ::1"};

/* nftables has no string match, so the text is compared 32 bits at a time: @th,OFFSET,LENGTH in
 * bits. */
static void write_datagram(struct buffer *output, const char *target, struct datagram datagram)
{
    buffer_add_format(output, "    %s udp dport %d udp length %zu", target, DATAGRAM_PORT,
                      sizeof(struct udphdr) + DATAGRAM_LENGTH);
    for (size_t i = 0; i < DATAGRAM_LENGTH; i++) {
        if (i % WORD_BYTES == 0)
            buffer_add_format(output, " @th,%zu,%d 0x", 8 * (sizeof(struct udphdr) + i),
                              8 * WORD_BYTES);
        buffer_add_format(output, "%02x", (unsigned char)datagram.text[i]);
    }
    buffer_add_string(output, " return\n");
}

static void write_probe_rules(struct buffer *output, const struct firewall_user *user,
                              const struct resolvers *resolvers)
{
    buffer_add_string(output, "    # each launch asks whether these rules are live and current\n");
    for (size_t i = 0; i < COUNT(probe_targets); i++) {
        write_datagram(output, probe_targets[i], datagram_of_policy(user->profile, user->uid));
        if (user->profile->dns)
            write_datagram(output, probe_targets[i], datagram_of_resolvers(resolvers));
        write_datagram(output, probe_targets[i], datagram_always_passed);
        buffer_add_format(output, "    %s udp dport %d drop\n", probe_targets[i], DATAGRAM_PORT);
    }
}

static void write_user(struct buffer *output, const struct firewall_users *users,
                       const struct firewall_user *user)
{
    const struct profile *profile = user->profile;
    struct table_chain chain = {output, ""};

    buffer_add_format(output, "chain " KEEPER_USER_CHAIN "%u {\n", user->uid);
    if (profile == NULL) {
        buffer_add_string(output, "    # jails with no profile\n    " REJECT "\n}\n");
        return;
    }
    buffer_add_format(output, "    # profile %s\n", profile->name);
    buffer_add_format(output, KEEPER_POLICY_LINE, datagram_of_policy(profile, user->uid).text);
    write_probe_rules(output, user, &users->resolvers);
    if (profile->network != NETWORK_NONE)
        buffer_add_string(output, "    # no serving of TCP connections\n"
                                  "    tcp flags & (syn | ack) == syn | ack " REJECT "\n"
                                  "    meta l4proto tcp ct direction reply " REJECT "\n");
    reach_walk(profile, &users->reachable_resolvers, write_clause, &chain);
    buffer_add_string(output, "}\n");
}

/* Incoming packets cannot be matched by UID. The receiving socket's cgroup shows that it is a
 * jail's, but not of which profile. So every jail may receive only replies to its own datagrams. */
static void write_input(struct buffer *output, uint64_t cgroup_id)
{
    buffer_add_format(output,
                      "chain input {\n"
                      "    type filter hook input priority filter\n"
                      "    " TABLE_RULES_CGROUP_REMARK "%" PRIu64 "\n"
                      "    meta l4proto udp ct direction original "
                      "socket cgroupv2 level 1 \"%s\" drop\n"
                      "}\n",
                      cgroup_id, strrchr(CGROUP_DIR, '/') + 1);
}

/* A packet that this table passes must still pass the host's other tables, so these rules can only
 * restrict. */
void table_rules_write(struct buffer *output, const struct firewall_users *users,
                       uint64_t cgroup_id)
{
    if (users->first == NULL)
        return;
    buffer_add_string(output, "chain " KEEPER_REFUSE_CHAIN " {\n"
                              "    meta l4proto tcp reject with tcp reset\n"
                              "    reject\n"
                              "}\n"
                              "chain " KEEPER_NEIGHBOUR_CHAIN " {\n}\n");
    for (const struct firewall_user *user = users->first; user != NULL; user = user->next)
        write_user(output, users, user);
    buffer_add_string(output, "chain output {\n    type filter hook output priority filter\n");
    for (const struct firewall_user *user = users->first; user != NULL; user = user->next)
        buffer_add_format(output, "    meta skuid %u goto " KEEPER_USER_CHAIN "%u\n", user->uid,
                          user->uid);
    buffer_add_string(output, "}\n");
    if (cgroup_id != 0)
        write_input(output, cgroup_id);
}
