#include "gateway/server/identify.h"

#include "gateway/journal.h"
#include "gateway/server/client_table.h"
#include "gateway/server/key_sets.h"
#include "gateway/server/token.h"
#include "gateway/server/unfilled.h"
#include "lib/policy/text.h"

#include <bsd/string.h>

enum {
    CREDENTIAL_SIZE = 12 * 1024
};

bool identify_read_header(const struct exchange *exchange, const char *name, char *value,
                          size_t size, struct failure *failure)
{
    const char *given = http_header(exchange, name);

    value[0] = '\0';
    if (given == NULL)
        return true;
    if (http_header_is_repeated(exchange, name))
        return failure_set(failure, FAILURE_BAD_REQUEST, "the header %s came twice; send one",
                           name);
    given += strspn(given, " \t");

    size_t length = strlen(given);

    while (length > 0 && strchr(" \t", given[length - 1]) != NULL)
        length--;
    if (length >= size || !text_is_plain(given))
        return failure_set(failure, FAILURE_BAD_REQUEST,
                           "the header %s must be UTF-8 text of at most %zu bytes", name, size - 1);
    strlcpy(value, given, length + 1);
    if (value_is_unfilled(value))
        value[0] = '\0';
    return true;
}

/* What follows "Bearer", or NULL. */
static const char *bearer_of(const char *value)
{
    if (strncasecmp(value, "Bearer ", strlen("Bearer ")) != 0)
        return NULL;
    value += strlen("Bearer ");
    return value + strspn(value, " ");
}

/* Returns how many clients have this key. Only digests are compared, so the timing reveals nothing
 * about a stored key. */
static size_t find_by_key(const char *key, const struct client_entry **entry)
{
    size_t count = 0;
    char digest[CLIENT_DIGEST_SIZE];

    client_hash_key(key, digest);
    for (size_t i = 0; i < client_table.count; i++) {
        const char *known = client_table.entries[i].client.key_sha256;

        if (known != NULL && strcmp(known, digest) == 0) {
            *entry = &client_table.entries[i];
            count++;
        }
    }
    return count;
}

static enum identification set_principal(struct exchange *exchange,
                                         const struct client_entry *entry, const char *user,
                                         const char *proof)
{
    strlcpy(exchange->principal.client, entry->client.name, sizeof exchange->principal.client);
    client_instance(entry->client.name, entry->client.generation, user,
                    exchange->principal.instance);
    exchange->principal.client_version = entry->version;
    journal_debug("client=%s instance=%s: identified by %s", entry->client.name,
                  exchange->principal.instance, proof);
    return IDENTIFIED;
}

static enum identification identify_by_header(struct exchange *exchange,
                                              const struct client_entry *entry,
                                              struct failure *failure)
{
    const char *header = entry->client.user_header;
    char user[USER_ID_SIZE];

    if (!identify_read_header(exchange, header, user, sizeof user, failure))
        return IDENTITY_REFUSED;
    if (user[0] != '\0')
        return set_principal(exchange, entry, user, "the client's key and the user's header");
    failure_set(failure, FAILURE_NO_USER,
                "the header %s is missing, is empty, or holds a placeholder such as {{...}} or "
                "null; have the chat server "
                "send the user's ID in it",
                header);
    journal_debug("client=%s: its key is right, but %s names no user", entry->client.name, header);
    return IDENTITY_REFUSED;
}

static enum token_verdict verify_token(const struct exchange *exchange,
                                       const struct client_entry *entry, struct token *token,
                                       struct failure *failure)
{
    const struct client *client = &entry->client;
    const struct token_rules rules = {client->keys_url != NULL ? key_sets_find(client)
                                                               : entry->keys,
                                      client->issuer, client->audience};
    char value[CREDENTIAL_SIZE];

    if (!identify_read_header(exchange, client->user_header, value, sizeof value, failure))
        return TOKEN_INVALID;
    if (value[0] == '\0') {
        failure_set(failure, FAILURE_UNAUTHORIZED,
                    "the header %s is missing; send the user's JWT in it", client->user_header);
        return TOKEN_FOREIGN;
    }

    const char *bearer = bearer_of(value);
    enum token_verdict verdict =
        token_verify(bearer != NULL ? bearer : value, &rules, time(NULL), token, failure);

    if (verdict == TOKEN_UNKNOWN_KEY && rules.keys == NULL)
        failure_set(failure, FAILURE_BUSY,
                    "the issuer's keys could not be fetched; the gateway's log says why");
    return verdict;
}

/* Clients without a key are tried in turn, and share one failure. A token from another issuer does
 * not replace it. Nor does anything replace "the keys could not be fetched": the token may be good
 * for that earlier client. */
static enum identification check_token(const struct exchange *exchange,
                                       const struct client_entry *entry, struct token *token,
                                       struct failure *failure)
{
    struct failure fault;
    enum token_verdict verdict = verify_token(exchange, entry, token, &fault);

    if (verdict == TOKEN_VALID && token->subject[0] != '\0' && !value_is_unfilled(token->subject))
        return IDENTIFIED;
    if (verdict == TOKEN_VALID)
        failure_set(&fault, FAILURE_UNAUTHORIZED, "the token's subject names no user");
    journal_debug("client=%s: token not accepted: %s", entry->client.name, fault.text);
    if (entry->client.key_sha256 != NULL ||
        (verdict != TOKEN_FOREIGN && failure->kind != FAILURE_BUSY))
        *failure = fault;
    if (verdict == TOKEN_UNKNOWN_KEY && entry->client.keys_url != NULL &&
        key_sets_fetch_again(&entry->client))
        return IDENTITY_AWAITS_KEYS;
    return IDENTITY_REFUSED;
}

static enum identification accept_token(struct exchange *exchange, const struct client_entry *entry,
                                        const struct token *token)
{
    exchange->principal.expiry = token->expiry;
    return set_principal(exchange, entry, token->subject, "a token");
}

/* Tries all the keyless clients that are known, or all that are not. Where two accept a token,
 * either choice would hand one's user to the other. Returns false if none has a claim to it. */
static bool identify_among(bool are_known, struct exchange *exchange, enum identification *outcome,
                           struct failure *failure)
{
    const struct client_entry *accepter = NULL;
    struct token accepted;
    struct token token;

    for (size_t i = 0; i < client_table.count; i++) {
        const struct client_entry *entry = &client_table.entries[i];

        if (entry->client.key_sha256 != NULL || entry->is_known != are_known)
            continue;
        *outcome = check_token(exchange, entry, &token, failure);
        if (*outcome == IDENTITY_AWAITS_KEYS)
            return true;
        if (*outcome == IDENTITY_REFUSED)
            continue;
        if (accepter != NULL) {
            *outcome = IDENTITY_REFUSED;
            failure_set(failure, FAILURE_UNAUTHORIZED,
                        "the clients '%s' and '%s' both accept this token; give each an audience "
                        "of its own, and a token only one of them",
                        accepter->client.name, entry->client.name);
            return true;
        }
        accepter = entry;
        accepted = token;
    }
    *outcome = accepter != NULL ? accept_token(exchange, accepter, &accepted) : IDENTITY_REFUSED;
    return accepter != NULL || failure->kind == FAILURE_BUSY;
}

enum identification identify(struct exchange *exchange, struct failure *failure)
{
    enum identification outcome = IDENTITY_REFUSED;
    char authorization[CREDENTIAL_SIZE];

    if (!identify_read_header(exchange, "Authorization", authorization, sizeof authorization,
                              failure))
        return IDENTITY_REFUSED;

    const char *bearer = bearer_of(authorization);
    const struct client_entry *entry = NULL;

    /* This happens when a client's file is copied. Users of the two chat servers who have the same
     * ID would then share a jail. */
    if (bearer != NULL && find_by_key(bearer, &entry) > 1) {
        failure_set(failure, FAILURE_UNAUTHORIZED,
                    "several clients have this key; give each its own with 'switchboard client "
                    "rotate'");
        return IDENTITY_REFUSED;
    }
    if (entry != NULL && entry->client.users == CLIENT_IS_ONE_USER)
        return set_principal(exchange, entry, "", "the client's key");
    if (entry != NULL && entry->client.users == CLIENT_USER_IN_HEADER)
        return identify_by_header(exchange, entry, failure);
    if (entry != NULL) {
        struct token token;

        outcome = check_token(exchange, entry, &token, failure);
        return outcome == IDENTIFIED ? accept_token(exchange, entry, &token) : outcome;
    }
    failure_set(failure, FAILURE_UNAUTHORIZED, "%s",
                bearer == NULL ? "send the client's key as \"Authorization: Bearer KEY\""
                               : "the key or token is not that of any client; 'switchboard client "
                                 "rotate' makes a new key");
    /* A client that is written by hand beside a known one must not take that one's users. */
    if (!identify_among(true, exchange, &outcome, failure))
        identify_among(false, exchange, &outcome, failure);
    return outcome;
}
