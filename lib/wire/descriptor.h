/* Passes a descriptor over a Unix socket, together with some bytes. */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

/* A descriptor of -1 sends the bytes alone. */
bool descriptor_send(int socket, struct iovec *parts, size_t part_count, int descriptor);

/* Like recv. The descriptor is -1 if none came. A message that was cut short gives EMSGSIZE. */
ssize_t descriptor_receive(int socket, void *bytes, size_t size, int flags, int *descriptor);
