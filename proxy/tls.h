/* The proxy's two sides of TLS: a server to the plugin, and a client to the real host. */
#pragma once

#include "base/arena.h"
#include "proxy/destination.h"

#include <openssl/types.h>

/* authority.c: the launch's own certificate authority. Once the plugin runs, its key exists
 * only in this process's memory. */

/* Start with zeros and the two texts. */
struct authority {
    const char *certificate_text; /* both in PEM */
    const char *key_text;
    EVP_PKEY *key;
    X509 *certificate;
    EVP_PKEY *server_key;
    SSL_CTX *context;
};

/* A server's TLS state that poses as the destination, or NULL. */
SSL *authority_pose_as(struct authority *authority, const struct destination *destination);

/* What an administrator can do about the handshake that has just failed, or NULL. */
const char *authority_advice(void);

/* verifier.c: TLS towards real servers, checked against the host's bundle of certificate
 * authorities. */

/* Start with zeros and the bundle. */
struct verifier {
    int bundle; /* the open file, which is read when it is first needed; or -1 */
    SSL_CTX *context;
    struct root *roots;
    struct arena arena;
};

/* A client's TLS state whose handshake succeeds only with the true destination, or NULL. */
SSL *verifier_expect(struct verifier *verifier, const struct destination *destination);

/* Why the handshake has just failed. */
const char *verifier_failure(const SSL *tls);
