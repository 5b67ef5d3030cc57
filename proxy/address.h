/* Foresees the firewall's verdict on an address, so that a denial can be explained. */
#pragma once

#include "policy/profile.h"

#include <sys/socket.h>

bool address_is_permitted(const struct profile *profile, const struct sockaddr *found,
                          uint16_t port);
