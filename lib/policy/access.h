/* What a jail may do with a path. The plan says it, and both the mount's flags and the loader's
 * Landlock rule enforce it. */
#pragma once

enum node_access {
    ACCESS_INHERITED, /* read-only, under the rule of the folder above */
    ACCESS_LIST,
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_DEVICE,
    ACCESS_SOCKET,
};

/* Where the loader finds a plugin that is a library. */
#define JAIL_LIBRARY "/app/plugin.so"

/* The first versions of Landlock that can stop TCP listeners, and that can scope signals and
 * abstract Unix sockets. */
enum {
    LANDLOCK_WITH_TCP = 4,
    LANDLOCK_WITH_SCOPES = 6,
};
