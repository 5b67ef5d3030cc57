/* The proxy's two sides of TLS: a server to the plugin, and a client to the real host.
 *
 * Loading OpenSSL costs more time and memory than all the rest of the proxy, and a plugin
 * may never connect. So what calls OpenSSL is a library of its own, built from tls/. */
#pragma once

#include "jail/proxy/hello.h"
#include "lib/base/arena.h"

#include <openssl/types.h>

/* The certificate authority that the builder makes for this launch, and that only its jail trusts.
 * It signs the certificates with which the proxy impersonates servers. Once the launch has finished
 * starting, only this process has the key. Start with zeros and the two texts. */
struct authority {
    const char *certificate_text; /* both in PEM */
    const char *key_text;
    EVP_PKEY *key;
    X509 *certificate;
    EVP_PKEY *server_key;
    SSL_CTX *context;
};

/* Checks real servers against the host's certificate authorities. Start with zeros and the bundle.
 */
struct verifier {
    int bundle; /* the open file, which is read when it is first needed; or -1 */
    SSL_CTX *context;
    struct root *roots;
    struct arena arena;
};

enum tls_progress {
    TLS_DONE,
    TLS_WANTS_INPUT, /* for these two, call again once the socket is ready */
    TLS_WANTS_ROOM,
    TLS_AT_END, /* the peer has closed its side cleanly */
    TLS_FAILED,
};

struct tls_library {
    enum hello (*read_hello)(const char *bytes, size_t length, struct destination *destination);

    /* Returns a TLS server with a certificate for the destination, or NULL. */
    SSL *(*impersonate)(struct authority *authority, const struct destination *destination);
    /* After a handshake of such a server has failed: advice for the administrator, or NULL. */
    const char *(*advice)(void);

    /* Returns a TLS client that accepts only a valid certificate for the destination, or NULL. */
    SSL *(*expect)(struct verifier *verifier, const struct destination *destination);
    /* After a handshake of such a client has failed: the cause. */
    const char *(*failure)(const SSL *tls);

    /* The unread bytes come before those that are still in the socket. */
    bool (*attach)(SSL *tls, int socket, const char *unread, size_t length);
    enum tls_progress (*handshake)(SSL *tls);
    enum tls_progress (*read)(SSL *tls, char *room, size_t size, size_t *moved);
    enum tls_progress (*write)(SSL *tls, const char *bytes, size_t length, size_t *moved);
    enum tls_progress (*shut_down)(SSL *tls);
    int (*has_pending)(const SSL *tls);
    void (*free)(SSL *tls);
};

/* Loads the library at the first call. If it cannot, the proxy ends, and with it the jail. */
const struct tls_library *tls_library(void);
