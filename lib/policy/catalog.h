/* Finds installed policy files by name. */
#pragma once

#include "lib/base/list.h"
#include "lib/base/problem.h"

/* The valid names of the files NAME.SUFFIX in a folder, sorted. The suffix includes its dot. */
bool catalog_names(struct arena *arena, const char *folder, const char *suffix, struct list *names,
                   struct problem *problem);

/* Opens a profile, or returns -1. The problem for an unknown profile lists the known ones. */
int catalog_open_profile(struct arena *arena, const char *name, struct problem *problem);
void catalog_refuse_unknown_profile(struct arena *arena, const char *name, struct problem *problem);

/* These leave -1 in the descriptor, and succeed, when there is no such file. */
bool catalog_open_manifest(struct arena *arena, const char *plugin, int *descriptor,
                           struct problem *problem);
bool catalog_open_secrets(struct arena *arena, const char *plugin, int *descriptor,
                          struct problem *problem);
bool catalog_open_proxy_login(struct arena *arena, const char *profile, int *descriptor,
                              struct problem *problem);

const char *catalog_profile_path(struct arena *arena, const char *name);
const char *catalog_manifest_path(struct arena *arena, const char *plugin);
const char *catalog_secrets_path(struct arena *arena, const char *plugin);
const char *catalog_proxy_login_path(struct arena *arena, const char *profile);
