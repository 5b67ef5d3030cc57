#include "jail/proxy/hello.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

enum {
    /* RFC 6066: the list's length, the type of name, the name's length. */
    NAME_TYPE_OFFSET = 2,
    NAME_LENGTH_OFFSET = 3,
    NAME_OFFSET = 5,
};

struct greeting {
    enum hello hello;
    struct destination *destination;
};

static int on_hello(SSL *tls, int *alert, void *unused)
{
    struct greeting *greeting = SSL_get_app_data(tls);
    const unsigned char *list;
    size_t length;
    (void)alert;
    (void)unused;
    if (!SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &list, &length))
        greeting->hello = HELLO_NAMELESS;
    else if (length > NAME_OFFSET && list[NAME_TYPE_OFFSET] == TLSEXT_NAMETYPE_host_name &&
             (size_t)(list[NAME_LENGTH_OFFSET] << 8 | list[NAME_LENGTH_OFFSET + 1]) ==
                 length - NAME_OFFSET &&
             destination_set(greeting->destination, (const char *)list + NAME_OFFSET,
                             length - NAME_OFFSET, greeting->destination->port))
        greeting->hello = HELLO_NAMED;
    return SSL_CLIENT_HELLO_RETRY;
}

/* Makes a TLS server that reads only these bytes, discards its output, and stops after the
 * ClientHello. */
static SSL *make_listener(const char *bytes, size_t length)
{
    static SSL_CTX *context;
    if (!context && OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) &&
        (context = SSL_CTX_new(TLS_server_method())))
        SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
    SSL *tls = context ? SSL_new(context) : NULL;
    BIO *input = BIO_new_mem_buf(bytes, (int)length);
    BIO *output = BIO_new(BIO_s_null());
    if (tls && input && output) {
        BIO_set_mem_eof_return(input, -1);
        SSL_set_bio(tls, input, output);
        return tls;
    }
    BIO_free(input);
    BIO_free(output);
    SSL_free(tls);
    return NULL;
}

enum hello hello_read(const char *bytes, size_t length, struct destination *destination)
{
    if (length == 0)
        return HELLO_INCOMPLETE;
    if (!hello_may_be_tls(bytes, length))
        return HELLO_NOT_TLS;
    struct greeting greeting = {HELLO_MALFORMED, destination};
    SSL *tls = make_listener(bytes, length);
    ERR_clear_error();
    if (tls && SSL_set_app_data(tls, &greeting) &&
        SSL_get_error(tls, SSL_accept(tls)) == SSL_ERROR_WANT_READ)
        greeting.hello = HELLO_INCOMPLETE;
    SSL_free(tls);
    return greeting.hello;
}
