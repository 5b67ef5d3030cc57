/* The host's configured DNS resolvers. */
#pragma once

#include "policy/range.h"

enum {
    RESOLVERS_MAX = 8
};

struct resolvers {
    struct range items[RESOLVERS_MAX];
    size_t count;
};

/* Reads /etc/resolv.conf. As for the C library, none at all means 127.0.0.1. */
void resolvers_read(struct resolvers *resolvers);
