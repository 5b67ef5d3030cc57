/* Policy that the image's entry point takes from /config anew at each start. */
#pragma once

#include "os/swap.h"

/* Fails for such a file, since a restart would undo a change to it. */
bool mounted_refuse(const char *path, struct problem *problem);

/* swap_apply, unless one of its paths is such a file. All that swap policy come through here. */
bool mounted_refuse_or_swap(const struct swap *swap, struct problem *problem);
