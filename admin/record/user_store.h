/* Clears out the per-user store, whose counts all end within a day. */
#pragma once

#include "lib/base/problem.h"

/* Deletes the counts that no longer matter, and the folders of users who have nothing else. */
bool user_store_prune(struct problem *problem);
