/* Where the firewall keeps what lasts until the next boot. Rules belong to a network namespace, so
 * each namespace has a folder of its own. */
#pragma once

#include "lib/base/arena.h"

#define RUNTIME_DIR "/run/mcp-switchboard-firewall"
#define HOST_RESOLVER_FILE "/etc/resolv.conf"

/* Jails mount this folder. Its one file is the host's resolv.conf as the rules last saw it. */
#define RUNTIME_RESOLVER_FOLDER "resolver"
#define RUNTIME_RESOLVER_FILE RUNTIME_RESOLVER_FOLDER "/resolv.conf"

/* The folder of this thread's network namespace, and a name in it. */
const char *runtime_folder(struct arena *arena);
const char *runtime_path(struct arena *arena, const char *name);
