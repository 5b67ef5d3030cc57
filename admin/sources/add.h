/* Makes a new plugin, for `plugin add` and for `import`. */
#pragma once

#include "admin/sources/release.h"

struct addition {
    /* Without a reference, the arguments are a command of this host and nothing is fetched. */
    struct source_request request;
    struct list secrets;
    const char *remarks; /* comment lines for the end of the manifest; or NULL */
    bool is_private;     /* only root may read the manifest */
};

/* Refuses an empty list, and a profile that does not exist. */
bool add_check_profiles(struct arena *arena, const struct list *profiles, struct problem *problem);

/* Fills in the release with what was installed. */
bool add_plugin(struct arena *arena, const struct addition *addition, struct release *release,
                struct problem *problem);
