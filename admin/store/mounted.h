/* Policy that the image's entry point takes from /config anew at each start. */
#pragma once

#include "lib/base/problem.h"

/* Fails for such a file, since a restart would undo a change to it. Ask before any new content is
 * prepared: the secrets of such a file must stay off the disk. */
bool mounted_refuse(const char *path, struct problem *problem);
