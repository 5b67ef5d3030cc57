/* Non-blocking reads and writes on a TLS connection, and the table of functions that this library
 * exports. */
#include "jail/proxy/tls/sides.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

static enum tls_progress progress_of(const SSL *tls, int result)
{
    switch (SSL_get_error(tls, result)) {
    case SSL_ERROR_NONE:
        return TLS_DONE;
    case SSL_ERROR_WANT_READ:
        return TLS_WANTS_INPUT;
    case SSL_ERROR_WANT_WRITE:
        return TLS_WANTS_ROOM;
    case SSL_ERROR_ZERO_RETURN:
        return TLS_AT_END;
    default:
        return TLS_FAILED;
    }
}

static bool attach(SSL *tls, int socket, const char *unread, size_t length)
{
    if (!SSL_set_fd(tls, socket))
        return false;
    if (length == 0)
        return true;
    BIO *reader = BIO_new(BIO_f_buffer());
    BIO *source = SSL_get_rbio(tls);
    if (!reader || BIO_set_buffer_read_data(reader, (char *)unread, (long)length) <= 0 ||
        !BIO_up_ref(source)) {
        BIO_free(reader);
        return false;
    }
    SSL_set0_rbio(tls, BIO_push(reader, source));
    return true;
}

static enum tls_progress handshake(SSL *tls)
{
    ERR_clear_error();
    return progress_of(tls, SSL_do_handshake(tls));
}

static enum tls_progress read_some(SSL *tls, char *room, size_t size, size_t *moved)
{
    ERR_clear_error();
    return progress_of(tls, SSL_read_ex(tls, room, size, moved));
}

static enum tls_progress write_some(SSL *tls, const char *bytes, size_t length, size_t *moved)
{
    ERR_clear_error();
    return progress_of(tls, SSL_write_ex(tls, bytes, length, moved));
}

/* Sends close_notify, without waiting for the peer's. */
static enum tls_progress shut_down(SSL *tls)
{
    ERR_clear_error();
    if (SSL_is_init_finished(tls) && SSL_shutdown(tls) < 0 && SSL_want_write(tls))
        return TLS_WANTS_ROOM;
    return TLS_DONE;
}

__attribute__((visibility("default"))) const struct tls_library tls_functions = {
    .read_hello = hello_read,
    .impersonate = authority_impersonate,
    .advice = authority_advice,
    .expect = verifier_expect,
    .failure = verifier_failure,
    .attach = attach,
    .handshake = handshake,
    .read = read_some,
    .write = write_some,
    .shut_down = shut_down,
    .has_pending = SSL_has_pending,
    .free = SSL_free,
};
