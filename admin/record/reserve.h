/* The files in RESERVE_DIR. Each holds an inode and some blocks, and the launcher deletes one where
 * a full disk would otherwise stop a launch. */
#pragma once

#include "lib/base/problem.h"

/* Makes those that are missing, and allocates the blocks of those that have none. */
bool reserve_fill(struct problem *problem);
