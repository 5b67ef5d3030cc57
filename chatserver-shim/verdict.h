/* Says why a plugin's process ended. */
#pragma once

#include "chatserver-shim/child.h"

#define LAUNCHER_PREFIX "launcher: "

/* `errors` is the escaped end of stderr. `spoke` says whether the plugin wrote to stdout, after
 * which it cannot have been refused. */
void shim_verdict(struct chatshim_error *error, const struct shim_child_end *end,
                  const char *errors, bool has_written);
