/* Looks a name up on the host's network while the other fibers go on. */
#pragma once

#include "proxy/destination.h"

#include <netdb.h>

/* Returns what getaddrinfo does. */
int lookup_addresses(const struct destination *destination, struct addrinfo **addresses);
