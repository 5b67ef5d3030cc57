#include "jail/proxy/tls/sides.h"

#include "lib/policy/text.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

/* OpenSSL 3 needs about 50 ms to parse a whole CA bundle. So the roots are kept as DER. A root is
 * parsed only when its bytes contain the issuer name that a server's chain asks for. */
struct root {
    struct root *next;
    const unsigned char *bytes; /* NULL once it is in the store */
    long length;
};

static void decode_bundle(struct verifier *verifier)
{
    struct arena scratch = {0};
    struct text text;
    struct problem ignored; /* without roots, each handshake fails and is logged */
    const bool is_read = text_read(&scratch, verifier->bundle, "the bundle", &text, &ignored);
    BIO *input = is_read ? BIO_new_mem_buf(text.rest, -1) : NULL;
    char *kind;
    char *headers;
    unsigned char *bytes;
    long length;
    while (input && !BIO_eof(input)) {
        if (!PEM_read_bio(input, &kind, &headers, &bytes, &length))
            continue;
        if (strcmp(kind, PEM_STRING_X509) == 0 || strcmp(kind, PEM_STRING_X509_TRUSTED) == 0) {
            struct root *root = arena_allocate(&verifier->arena, sizeof *root + (size_t)length);
            *root = (struct root){verifier->roots, memcpy(root + 1, bytes, (size_t)length), length};
            verifier->roots = root;
        }
        OPENSSL_free(kind);
        OPENSSL_free(headers);
        OPENSSL_free(bytes);
    }
    BIO_free(input);
    arena_free(&scratch);
}

static void add_roots(struct verifier *verifier, const X509_NAME *name)
{
    const unsigned char *wanted;
    size_t length;
    if (!X509_NAME_get0_der(name, &wanted, &length))
        return;
    for (struct root *root = verifier->roots; root; root = root->next) {
        if (!root->bytes || !memmem(root->bytes, (size_t)root->length, wanted, length))
            continue;
        X509 *certificate = d2i_X509_AUX(NULL, &root->bytes, root->length);
        if (certificate)
            X509_STORE_add_cert(SSL_CTX_get_cert_store(verifier->context), certificate);
        X509_free(certificate);
        root->bytes = NULL;
    }
}

static int find_issuer(X509 **issuer, X509_STORE_CTX *context, X509 *certificate)
{
    const SSL *tls = X509_STORE_CTX_get_ex_data(context, SSL_get_ex_data_X509_STORE_CTX_idx());
    add_roots(SSL_get_app_data(tls), X509_get_issuer_name(certificate));
    return X509_STORE_CTX_get1_issuer(issuer, context, certificate);
}

static bool prepare_client(struct verifier *verifier)
{
    if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL))
        return false;
    if (!verifier->context && (verifier->context = SSL_CTX_new(TLS_client_method()))) {
        SSL_CTX *context = verifier->context;
        decode_bundle(verifier);
        X509_STORE_set_get_issuer(SSL_CTX_get_cert_store(context), find_issuer);
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
        /* Many servers end a body by closing TCP alone, and ordinary clients accept that. */
        SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
        SSL_CTX_set_read_ahead(context, 1);
    }
    return verifier->context != NULL;
}

SSL *verifier_expect(struct verifier *verifier, const struct destination *destination)
{
    static const unsigned char protocol[] = "\10http/1.1";
    const char *host = destination->host;
    SSL *tls = prepare_client(verifier) ? SSL_new(verifier->context) : NULL;
    if (!tls)
        return NULL;
    SSL_set_connect_state(tls);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (SSL_set_app_data(tls, verifier) &&
        SSL_set_alpn_protos(tls, protocol, sizeof protocol - 1) == 0 &&
        (destination->is_address ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host)
                                 : SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host)))
        return tls;
    SSL_free(tls);
    return NULL;
}

const char *verifier_failure(const SSL *tls)
{
    const char *system_reason = strerror(errno);
    if (tls && SSL_get_verify_result(tls) != X509_V_OK)
        return X509_verify_cert_error_string(SSL_get_verify_result(tls));
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return reason ? reason : system_reason;
}
