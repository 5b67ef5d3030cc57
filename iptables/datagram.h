/* The probe datagrams with which a launch tests, without privilege, whether the firewall's rules
 * are loaded and current. A profile's chain passes exactly these texts to UDP port 9 of the
 * loopback. It drops any other text, and then sendto fails with EPERM. */
#pragma once

#include "lib/policy/profile.h"
#include "lib/policy/reach.h"

#include <sys/types.h>

enum {
    DATAGRAM_PORT = 9,
    DATAGRAM_LENGTH = 20,
};

struct datagram {
    char text[DATAGRAM_LENGTH + 1];
};

/* Changes with the profile's name, its UID and anything that changes its rules, resolvers aside. */
struct datagram datagram_of_policy(const struct profile *profile, uid_t uid);
struct datagram datagram_of_resolvers(const struct resolvers *resolvers);

/* The same for every profile's chain. */
extern const struct datagram datagram_always_passed;
extern const struct datagram datagram_always_dropped;
