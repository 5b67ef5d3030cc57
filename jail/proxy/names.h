/* The DNS server inside the plugin's jail, for clients that ignore the proxy variables. It forwards
 * no query. It answers each name with a loopback address of its own, on which the proxy listens.
 * The address that a client then connects to tells which host it meant, in any protocol. */
#pragma once

#include "jail/proxy/destination.h"

enum {
    NAMES_REMEMBERED = 4096,
    NAMES_PACKET_SIZE = 512,
};

/* Start with zeros. The oldest name is forgotten first. */
struct names {
    char hosts[NAMES_REMEMBERED][HOST_SIZE];
    uint64_t count; /* how many have ever been given an address */
};

/* Turns the query in the packet into its answer. Returns the new length, or 0 for no answer. */
size_t names_answer(struct names *names, uint8_t packet[NAMES_PACKET_SIZE], size_t length);

/* The name that was given this address, or NULL. */
const char *names_find(const struct names *names, const char *address);
