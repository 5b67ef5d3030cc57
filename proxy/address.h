/* The addresses at which a destination is found, and which of them a profile reaches. */
#pragma once

#include "policy/profile.h"
#include "proxy/destination.h"

#include <netdb.h>

/* Looks the name up on the host's network while the other fibers go on. Returns what getaddrinfo
 * does. */
int address_look_up(const struct destination *destination, struct addrinfo **addresses);

/* Foresees the firewall's verdict on an address, so that a denial can be explained. */
bool address_is_permitted(const struct profile *profile, const struct sockaddr *found,
                          uint16_t port);
