/* Opens installed policy files by name: the part of lib/policy/catalog.h that root needs. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

/* These leave -1 in the descriptor, and succeed, when there is no such file. */
bool catalog_open_manifest(struct arena *arena, const char *plugin, int *descriptor,
                           struct problem *problem);
bool catalog_open_secrets(struct arena *arena, const char *plugin, int *descriptor,
                          struct problem *problem);
bool catalog_open_proxy_login(struct arena *arena, const char *profile, int *descriptor,
                              struct problem *problem);

/* True too if that cannot be told, since pins restrict a plugin. */
bool catalog_has_pins(struct arena *arena, const char *plugin);

const char *catalog_profile_path(struct arena *arena, const char *name);
const char *catalog_manifest_path(struct arena *arena, const char *plugin);
const char *catalog_secrets_path(struct arena *arena, const char *plugin);
const char *catalog_proxy_login_path(struct arena *arena, const char *profile);
