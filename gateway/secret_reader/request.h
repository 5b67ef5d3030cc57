/* What the monitor asks gateway-secret-reader, on the socket that is the reader's stdin. The answer
 * is one uint64_t. */
#pragma once

#include "lib/policy/name.h"

struct secret_reader_request {
    char plugin[NAME_SIZE];
    char profile[NAME_SIZE]; /* empty unless the plugin's proxy uses that profile's login */
};
