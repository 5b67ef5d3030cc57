/* The network of a plugin that has [egress]: a loopback, and no route to anywhere else. */
#pragma once

#include "policy/egress.h"

/* Enters a new network namespace. Listed addresses become local ones, so that a client which dials
 * one directly arrives at the proxy. */
void loopback_enter(const struct host_patterns *hosts);

/* Each returns a socket: on 127.0.0.1, on every local address, and for DNS. */
int loopback_listen(uint16_t port);
int loopback_listen_everywhere(uint16_t port);
int loopback_open_resolver(void);

/* A socket that sees the head of each TCP reset, or -1 where the host forbids raw sockets. */
int loopback_watch_resets(void);
