/* Runs a library that is not installed in the real jail, with this process's rights. */
#pragma once

#include "base/list.h"

struct trial {
    const char *library;
    struct list variables; /* "NAME=value" */
    bool uses_network;
    bool traces;
    bool is_verbose;
};

/* Lends the plugin descriptors 0 to 2 and waits for it. Returns a launcher's exit code. */
int trial_run(struct arena *arena, const struct trial *trial);
