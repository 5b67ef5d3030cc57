/* Takes a resource until refused, or up to a bound that any machine can afford. What a hog takes it
 * keeps until the plugin ends. */
#pragma once

#include <stdbool.h>

struct hog_result {
    long taken; /* processes, descriptors, seconds or MiB */
    int error;  /* the errno that stopped it, or 0 if it got all that it asked for */
};

/* An amount of 0, or one past the hog's bound, means the bound. The disk hogs work in the folder.
 * Gives false if there is no hog of that name. */
bool hog_run(const char *name, long amount, const char *folder, struct hog_result *result);
