/* The table of loader/filter/table.c, compiled at build time for this architecture. */
#pragma once

#include <linux/filter.h>

extern const struct sock_fprog filter_standard;

/* For a kernel whose Landlock cannot scope abstract sockets: EPERM for socket(AF_UNIX) and for
 * datagram pairs, which can be pointed at any address. Stream pairs still work. */
extern const struct sock_fprog filter_without_unix_sockets;
