/* The network of one of the host's addresses. A launch needs only this much of neighbours.h. */
#pragma once

#include "lib/policy/range.h"

#include <sys/socket.h>

/* The runtime file in which `firewall apply` notes the neighbours that the first wall rejects. */
#define NEIGHBOURS_FILE "neighbours"

/* For IPv4 or IPv6. The range keeps the whole address, with the bits past its prefix. */
struct range link_network_of(const struct sockaddr *address, const struct sockaddr *mask);

/* Whether the range is too wide to be one link, and so is a way to the internet. */
bool link_network_is_too_wide(const struct range *range);
