/* Asks the live rules whether they confine this process as its profile says. */
#pragma once

#include "policy/profile.h"
#include "policy/reach.h"

#include <sys/types.h>

/* Call it wholly as the profile's user, whose UID is `uid`, in the host's network namespace. It
 * sends a few loopback datagrams and needs no privilege. On success *warning is NULL, or a static
 * line for stderr. A profile with no network needs no rules, and fails only if they are stale. */
bool firewall_confirm(const struct profile *profile, uid_t uid, const char **warning,
                      struct problem *problem);

/* False if the kernel has no IPv6, or no interface has an IPv6 address. */
bool firewall_ipv6_is_in_use(void);

/* Reads /etc/resolv.conf. As for the C library, none at all means 127.0.0.1. */
void resolvers_read(struct resolvers *resolvers);
