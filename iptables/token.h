/* The datagrams with which live rules attest themselves. A profile's chain lets exactly these
 * through to the loopback's discard port, and drops any other, which its sender sees as EPERM. */
#pragma once

#include "iptables/resolvers.h"
#include "policy/profile.h"

#include <sys/types.h>

enum {
    TOKEN_PORT = 9,
    TOKEN_LENGTH = 20,
};

struct token {
    char text[TOKEN_LENGTH + 1];
};

/* Changes with the profile's name, its UID and anything that changes its rules, resolvers aside. */
struct token token_of_policy(const struct profile *profile, uid_t uid);
struct token token_of_resolvers(const struct resolvers *resolvers);

extern const struct token token_constant; /* every profile's chain lets it through */
extern const struct token token_plain;    /* none does */
