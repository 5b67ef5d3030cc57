/* TLS towards real servers, checked against the host's bundle of certificate authorities. */
#pragma once

#include "base/arena.h"
#include "proxy/destination.h"

#include <openssl/types.h>

/* Start with zeros and the bundle. */
struct verifier {
    const char *bundle; /* PEM */
    SSL_CTX *context;
    struct root *roots;
    struct arena arena;
};

/* A client's session whose handshake succeeds only with the true destination, or NULL. */
SSL *verifier_expect(struct verifier *verifier, const struct destination *destination);

/* Why the handshake has just failed. */
const char *verifier_failure(const SSL *tls);
