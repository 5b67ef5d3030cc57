/* The four names that tell jails and state folders apart, and the flags that choose among them. */
#pragma once

#include "admin/cli/options.h"

#include <jansson.h>
#include <sys/types.h>

struct identity {
    const char *plugin;
    const char *profile;
    const char *instance; /* DEFAULT_INSTANCE if none was given */
    uid_t caller;
};

/* A NULL matches anything. */
struct selection {
    const char *plugin;
    const char *profile;
    const char *instance;
    const char *caller; /* a user's name or number */
};

/* Parses `[PLUGIN] [--profile=P] [--instance=I] [--caller=USER]` and one more flag without a value.
 * On failure this has printed why, and the command returns COMMAND_MISUSED. */
bool selection_parse(struct arena *arena, int argc, char **argv, const char *flag, bool *given,
                     struct selection *selection);

bool selection_is_everything(const struct selection *selection);
bool selection_matches(const struct selection *selection, const struct identity *identity);

/* An object with plugin, profile, instance, caller and caller_uid. */
json_t *selection_describe(const struct identity *identity);
