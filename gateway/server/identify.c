#include "gateway/server/identify.h"

#include "gateway/server/key_sets.h"
#include "gateway/server/roster.h"
#include "gateway/server/token.h"
#include "lib/policy/text.h"

#include <bsd/string.h>

enum {
    CREDENTIAL_SIZE = 12 * 1024
};

static bool is_unfilled(const char *value)
{
    const char *opening = strstr(value, "{{");

    return opening != NULL && strstr(opening, "}}") != NULL;
}

bool identify_read_header(const struct exchange *exchange, const char *name, char *value,
                          size_t size, struct failure *failure)
{
    const char *given = http_header(exchange, name);

    value[0] = '\0';
    if (given == NULL || is_unfilled(given))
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

/* Digests are compared, so the time that this takes tells nothing of a key. Returns how many
 * clients have it. */
static size_t find_by_key(const char *key, const struct member **member)
{
    size_t count = 0;
    char digest[CLIENT_DIGEST_SIZE];

    client_hash_key(key, digest);
    for (size_t i = 0; i < roster.count; i++) {
        const char *known = roster.members[i].client.key_sha256;

        if (known != NULL && strcmp(known, digest) == 0) {
            *member = &roster.members[i];
            count++;
        }
    }
    return count;
}

static enum identification name_asker(struct exchange *exchange, const struct member *member,
                                      const char *user)
{
    strlcpy(exchange->asker.client, member->client.name, sizeof exchange->asker.client);
    client_instance(member->client.name, user, exchange->asker.instance);
    exchange->asker.client_version = member->version;
    return IDENTIFIED;
}

static enum identification identify_by_header(struct exchange *exchange,
                                              const struct member *member, struct failure *failure)
{
    const char *header = member->client.user_header;
    char user[USER_ID_SIZE];

    if (!identify_read_header(exchange, header, user, sizeof user, failure))
        return IDENTITY_REFUSED;
    if (user[0] != '\0')
        return name_asker(exchange, member, user);
    failure_set(failure, FAILURE_NO_USER,
                "the header %s is missing, is empty or still reads {{...}}; have the chat server "
                "send the user's ID in it",
                header);
    return IDENTITY_REFUSED;
}

static enum token_verdict verify(const struct exchange *exchange, const struct member *member,
                                 struct token *token, struct failure *failure)
{
    const struct client *client = &member->client;
    const struct token_rules rules = {client->keys_url != NULL ? key_sets_find(client)
                                                               : member->keys,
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

/* Where the client is not yet known, a token of another issuer leaves the failure as it is. */
static enum identification identify_by_token(struct exchange *exchange, const struct member *member,
                                             struct failure *failure)
{
    struct failure fault;
    struct token token;
    enum token_verdict verdict = verify(exchange, member, &token, &fault);

    if (verdict == TOKEN_VALID && token.subject[0] != '\0' && !is_unfilled(token.subject)) {
        exchange->asker.expiry = token.expiry;
        return name_asker(exchange, member, token.subject);
    }
    if (verdict == TOKEN_VALID)
        failure_set(&fault, FAILURE_UNAUTHORIZED, "the token's subject names no user");
    if (verdict != TOKEN_FOREIGN || member->client.key_sha256 != NULL)
        *failure = fault;
    if (verdict == TOKEN_UNKNOWN_KEY && member->client.keys_url != NULL &&
        key_sets_fetch_again(&member->client))
        return IDENTITY_AWAITS_KEYS;
    return IDENTITY_REFUSED;
}

enum identification identify(struct exchange *exchange, struct failure *failure)
{
    enum identification outcome = IDENTITY_REFUSED;
    char authorization[CREDENTIAL_SIZE];

    if (!identify_read_header(exchange, "Authorization", authorization, sizeof authorization,
                              failure))
        return IDENTITY_REFUSED;

    const char *bearer = bearer_of(authorization);
    const struct member *member = NULL;

    /* After a client's file was copied, two chat servers' users would share jails by their IDs. */
    if (bearer != NULL && find_by_key(bearer, &member) > 1) {
        failure_set(failure, FAILURE_UNAUTHORIZED,
                    "several clients have this key; give each its own with 'switchboard client "
                    "rotate'");
        return IDENTITY_REFUSED;
    }
    if (member != NULL && member->client.users == CLIENT_IS_ONE_USER)
        return name_asker(exchange, member, "");
    if (member != NULL && member->client.users == CLIENT_USER_IN_HEADER)
        return identify_by_header(exchange, member, failure);
    if (member != NULL)
        return identify_by_token(exchange, member, failure);

    failure_set(failure, FAILURE_UNAUTHORIZED, "%s",
                bearer == NULL ? "send the client's key as \"Authorization: Bearer KEY\""
                               : "the key or token is not that of any client; 'switchboard client "
                                 "rotate' makes a new key");
    for (size_t i = 0; i < roster.count && outcome == IDENTITY_REFUSED; i++)
        if (roster.members[i].client.key_sha256 == NULL)
            outcome = identify_by_token(exchange, &roster.members[i], failure);
    return outcome;
}
