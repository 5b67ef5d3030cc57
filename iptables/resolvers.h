/* The host's configured DNS resolvers. */
#pragma once

#include "policy/reach.h"

/* Reads /etc/resolv.conf. As for the C library, none at all means 127.0.0.1. */
void resolvers_read(struct resolvers *resolvers);
