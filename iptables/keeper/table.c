#include "iptables/keeper/keeper.h"

#include "iptables/keeper_socket.h"
#include "lib/base/buffer.h"

#include <linux/netlink.h>
#include <nftables/libnftables.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define DECLARATION "\nchain " KEEPER_USER_CHAIN

/* libnftables exits the process if it cannot open its netlink socket, and has no call that returns
 * the descriptor. So we open and close a socket first. That shows that opening works, and the
 * library's socket then gets the same number, the lowest free one. */
static bool open_library(struct owned_table *table, struct problem *problem)
{
    int protocol = 0;
    socklen_t size = sizeof protocol;

    table->socket = socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
    if (table->socket < 0)
        return problem_set(problem, "cannot reach nftables: %m");
    close(table->socket);

    struct nft_ctx *library = nft_ctx_new(NFT_CTX_DEFAULT);

    if (getsockopt(table->socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) != 0 ||
        protocol != NETLINK_NETFILTER || nft_ctx_buffer_error(library) != 0) {
        nft_ctx_free(library);
        return problem_set(problem, "cannot find the socket of libnftables");
    }
    table->library = library;
    /* The name is random, since running jails may still hold an earlier keeper's table. */
    snprintf(table->name, sizeof table->name, "mcp-switchboard-%08x", arc4random());
    return true;
}

/* The input and output chains are flushed, never deleted and recreated: a packet in flight could
 * miss both the old chain and the new one. */
static void write_transaction(struct buffer *output, const struct owned_table *table,
                              const char *rules)
{
    if (table->rules != NULL)
        buffer_add_format(output, "flush table inet %s\n", table->name);
    for (const char *old = table->rules; old != NULL && (old = strstr(old, DECLARATION)) != NULL;) {
        old += strlen(DECLARATION);
        buffer_add_format(output, "delete chain inet %s " KEEPER_USER_CHAIN "%lu\n", table->name,
                          strtoul(old, NULL, 10));
    }
    buffer_add_format(output, "table inet %s {\nflags owner\n%s}\n", table->name, rules);
}

static bool run_transaction(struct owned_table *table, const char *text, struct problem *problem)
{
    if (nft_run_cmd_from_buffer(table->library, text) == 0)
        return true;

    const char *complaint = nft_ctx_get_error_buffer(table->library);

    return problem_set(problem, "nftables says: %.*s", (int)strcspn(complaint, "\n"), complaint);
}

bool owned_table_load(struct owned_table *table, const char *rules, struct problem *problem)
{
    if (table->library == NULL && !open_library(table, problem))
        return false;

    struct buffer transaction = {0};
    char *copy = strdup(rules);

    write_transaction(&transaction, table, rules);

    bool is_loaded = copy == NULL || transaction.has_failed
                         ? problem_set(problem, "cannot compose the rules: %m")
                         : run_transaction(table, transaction.bytes, problem);

    buffer_free(&transaction);
    free(is_loaded ? table->rules : copy);
    if (is_loaded)
        table->rules = copy;
    return is_loaded;
}

bool owned_table_has_user(const struct owned_table *table, uid_t uid)
{
    char declaration[sizeof DECLARATION + 16];

    snprintf(declaration, sizeof declaration, DECLARATION "%u {", uid);
    return table->rules != NULL && strstr(table->rules, declaration) != NULL;
}
