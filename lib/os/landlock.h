/* Landlock, the kernel's way for a process to give up access to files, ports and other processes.
 * The loader and confine() both use this file, so a new version of Landlock is added in one place.
 * The functions set errno when they fail. */
#pragma once

#include <linux/landlock.h>
#include <stdbool.h>
#include <stdint.h>

/* Rights that are newer than Debian 12's headers. */
#define FS_TRUNCATE (UINT64_C(1) << 14)
#define FS_IOCTL_DEV (UINT64_C(1) << 15)
#define FS_RESOLVE_UNIX (UINT64_C(1) << 16)
#define NET_BIND_TCP (UINT64_C(1) << 0)
#define NET_CONNECT_TCP (UINT64_C(1) << 1)
#define NET_BIND_UDP (UINT64_C(1) << 2)
#define NET_SEND_UDP (UINT64_C(1) << 3)
#define SCOPE_ABSTRACT_UNIX_SOCKET (UINT64_C(1) << 0)
#define SCOPE_SIGNAL (UINT64_C(1) << 1)

#define FS(name) LANDLOCK_ACCESS_FS_##name

/* Laid out as the kernel's struct landlock_ruleset_attr. */
struct landlock_rights {
    uint64_t file_system;
    uint64_t network;
    uint64_t scopes;
};

/* Everything that this version (ABI) of Landlock can deny. */
struct landlock_rights landlock_rights_of(int abi);

/* Returns a ruleset that denies these rights wherever no rule allows them, or -1. */
int landlock_create(const struct landlock_rights *denied);

/* Allows access to an open file, or to all below an open folder. For a file, the rights that only
 * folders have are ignored. */
bool landlock_allow(int ruleset, int file, uint64_t access);

/* Allows binding UDP port 0, which leaves the choice of port to the kernel. UDP clients need it. */
bool landlock_allow_udp_clients(int ruleset);

/* Puts the ruleset in force for this thread and its future children, and closes it. */
bool landlock_enforce(int ruleset);
