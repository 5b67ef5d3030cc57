#include "jail/proxy/tls/sides.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

enum {
    SERIAL_BITS = 127,
    SERVER_DAYS = 30, /* each connection gets a new one */
};

struct extension {
    int identifier;
    const char *value;
};

static bool set_fields(X509 *certificate, const char *name, EVP_PKEY *key)
{
    BIGNUM *serial = BN_new();
    const bool succeeded =
        serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
        BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
        X509_set_version(certificate, X509_VERSION_3) &&
        X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), SERVER_DAYS, 0, NULL) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                   (const unsigned char *)name, -1, -1, 0) &&
        X509_set_pubkey(certificate, key);
    BN_free(serial);
    return succeeded;
}

/* The extensions end with a NULL value. */
static bool sign(X509 *certificate, X509 *issuer, EVP_PKEY *issuer_key,
                 const struct extension *extensions)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    bool succeeded = X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
    for (; succeeded && extensions->value; extensions++) {
        X509_EXTENSION *extension =
            X509V3_EXT_nconf_nid(NULL, &context, extensions->identifier, extensions->value);
        succeeded = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return succeeded && X509_sign(certificate, issuer_key, EVP_sha256());
}

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_length,
                           const unsigned char *offered, unsigned offered_length, void *unused)
{
    static const unsigned char spoken[] = "\10http/1.1\10http/1.0";
    (void)tls;
    (void)unused;
    return SSL_select_next_proto((unsigned char **)chosen, chosen_length, spoken, sizeof spoken - 1,
                                 offered, offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

const char *authority_advice(void)
{
    switch (ERR_GET_REASON(ERR_peek_last_error())) {
    case SSL_R_NO_APPLICATION_PROTOCOL:
        return "the client wants HTTP/2 or another protocol, but a host under [credentials] is "
               "reached by HTTP/1.1; switch the client to that, or take the credential out of "
               "[credentials]";
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
        return "the client does not trust this launch's certificate authority; make it use the "
               "bundle that SSL_CERT_FILE names";
    default:
        return NULL;
    }
}

static bool load_authority(struct authority *authority)
{
    if (!authority->certificate) {
        BIO *text = BIO_new_mem_buf(authority->certificate_text, -1);
        authority->certificate = text ? PEM_read_bio_X509(text, NULL, NULL, NULL) : NULL;
        BIO_free(text);
    }
    if (!authority->key) {
        BIO *text = BIO_new_mem_buf(authority->key_text, -1);
        authority->key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, NULL) : NULL;
        BIO_free(text);
    }
    return authority->certificate && authority->key;
}

/* Left until the first connection, so that the launch does not wait for it. */
static bool prepare_server(struct authority *authority)
{
    if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) || !load_authority(authority))
        return false;
    if (!authority->server_key)
        authority->server_key = EVP_EC_gen("P-256");
    if (!authority->context && (authority->context = SSL_CTX_new(TLS_server_method()))) {
        SSL_CTX *context = authority->context;
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
        SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_num_tickets(context, 0);
        SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    }
    return authority->server_key && authority->context;
}

SSL *authority_impersonate(struct authority *authority, const struct destination *destination)
{
    char name[sizeof "DNS:" + HOST_SIZE];
    snprintf(name, sizeof name, "%s:%s", destination->is_address ? "IP" : "DNS", destination->host);
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"}, /* Python 3.13 insists on it */
        {NID_subject_alt_name, name},
        {0},
    };
    SSL *tls = prepare_server(authority) ? SSL_new(authority->context) : NULL;
    X509 *certificate = X509_new();
    if (tls && certificate &&
        set_fields(certificate, "MCP Switchboard proxy", authority->server_key) &&
        sign(certificate, authority->certificate, authority->key, extensions) &&
        SSL_use_cert_and_key(tls, certificate, authority->server_key, NULL, 1)) {
        SSL_set_accept_state(tls);
    } else {
        SSL_free(tls);
        tls = NULL;
    }
    X509_free(certificate);
    return tls;
}
