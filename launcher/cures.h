/* Cures that both the builder and the supervisor give. */
#pragma once

#include "policy/paths.h"

#define CURE_USER_NAMESPACES                                                                       \
    "user namespaces are blocked or used up: where AppArmor restricts them, run 'apparmor_parser " \
    "-r " DATA_DIR "/apparmor/mcp-switchboard'; else check the sysctls user.max_user_namespaces "  \
    "and kernel.unprivileged_userns_clone, or run 'switchboard doctor'"
