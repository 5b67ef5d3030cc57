/* The addresses at which a destination is found, which of them a profile reaches, and the race to
 * connect to one. */
#pragma once

#include "jail/proxy/destination.h"
#include "lib/policy/profile.h"

#include <netinet/in.h>

enum {
    ADDRESSES_MAX = 64
};

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* In the order in which the host prefers them, each with the destination's port. */
struct addresses {
    size_t count;
    union address items[ADDRESSES_MAX];
};

/* --- address.c */

/* Foresees the firewall's verdict on an address, so that a denial can be explained. */
bool address_is_permitted(const struct profile *profile, const union address *address);

/* Whether no profile reaches it, whatever its `allow` says. */
bool address_is_forbidden(const union address *address);

/* False only if it is known to be no address of this host. */
bool address_may_be_own(const union address *address);

bool address_is_within(const struct range *range, const union address *address);

/* Writes it as destination_format would, and returns text. */
const char *address_format(const union address *address, char text[DESTINATION_TEXT_SIZE]);

/* --- address_lookup.c */

/* Whether a look-up of this destination could begin now. */
bool address_can_look_up(const struct destination *destination);

/* Looks the name up as the host would, while the other fibers go on. Returns what getaddrinfo
 * does; EAI_AGAIN at the deadline, and once the fiber is cancelled. */
int address_look_up(const struct destination *destination, int64_t deadline,
                    struct addresses *addresses);

/* --- address_race.c */

/* Returns a non-blocking socket to the first address that answers, or -1 with errno set. */
int address_race(const struct addresses *addresses);
