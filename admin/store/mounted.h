/* Policy files that the container image's entry point copies from /config at every start. */
#pragma once

#include "lib/base/problem.h"

/* Fails if the path is such a file, since a restart would undo a change to it. Call it before
 * writing any new content, because the secrets in such a file must never reach the disk. */
bool mounted_refuse(const char *path, struct problem *problem);
