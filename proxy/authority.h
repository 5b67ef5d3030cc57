/* The launch's own certificate authority. Its key exists only in this process's memory. */
#pragma once

#include "base/buffer.h"
#include "proxy/destination.h"

#include <openssl/types.h>

struct authority {
    EVP_PKEY *key;
    X509 *certificate;
    EVP_PKEY *server_key;
    SSL_CTX *context;
};

/* Adds the authority's certificate to the buffer, as PEM. */
bool authority_create(struct authority *authority, struct buffer *certificate);

/* A server's session that poses as the destination, or NULL. */
SSL *authority_pose_as(struct authority *authority, const struct destination *destination);

/* What an administrator can do about the handshake that has just failed, or NULL. */
const char *authority_advice(void);
