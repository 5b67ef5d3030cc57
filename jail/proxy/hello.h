/* Reads the server name (SNI) from the TLS ClientHello with which a client begins. */
#pragma once

#include "jail/proxy/destination.h"

#include <openssl/ssl.h>

enum hello {
    HELLO_INCOMPLETE,
    HELLO_NOT_TLS,
    HELLO_MALFORMED,
    HELLO_NAMELESS,
    HELLO_NAMED,
};

/* Whether the bytes, of which there must be at least one, could be the start of TLS. Any type of
 * TLS record counts. Otherwise a client could hide its ClientHello behind a record of another
 * type. */
static inline bool hello_may_be_tls(const char *bytes, size_t length)
{
    return bytes[0] >= SSL3_RT_CHANGE_CIPHER_SPEC && bytes[0] <= SSL3_RT_APPLICATION_DATA &&
           (length < 2 || bytes[1] == SSL3_VERSION_MAJOR);
}

/* For HELLO_NAMED, replaces the destination's host with the TLS server name. It is part of the
 * library that tls.h describes. */
enum hello hello_read(const char *bytes, size_t length, struct destination *destination);
