/* Runs one of the system's tools. */
#pragma once

#include "base/list.h"
#include "base/problem.h"

/* Runs the command, whose first word is a full path, with `input` as its standard input and a fixed
 * environment. `lines` may be NULL, or gets its output. A failure quotes the tool's complaint. */
bool tool_run(struct arena *arena, const char *const *command, const char *input,
              struct list *lines, struct problem *problem);
