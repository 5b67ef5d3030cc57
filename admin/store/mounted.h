/* Policy that the image's entry point takes from /config anew at each start. */
#pragma once

#include "base/problem.h"

/* Fails for such a file, since a restart would undo a change to it. */
bool mounted_refuse(const char *path, struct problem *problem);
