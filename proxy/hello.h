/* Looks at the first bytes that a client sends, to learn which server it greets. */
#pragma once

#include "proxy/destination.h"

enum hello {
    HELLO_INCOMPLETE,
    HELLO_NOT_TLS,
    HELLO_MALFORMED,
    HELLO_NAMELESS,
    HELLO_NAMED,
};

/* Whether the bytes could be the start of a TLS connection. There must be at least one. */
bool hello_may_be_tls(const char *bytes, size_t length);

/* For HELLO_NAMED, replaces the destination's host with the TLS server name. */
enum hello hello_read(const char *bytes, size_t length, struct destination *destination);
