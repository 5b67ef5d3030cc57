/* Says why a plugin's process ended. */
#pragma once

#include "chatserver-shim/chatshim.h"

#define LAUNCHER_PREFIX "launcher: "

/* `exit_code` may be -1, `errors` is the escaped end of stderr, and `spoke` says whether the plugin
 * wrote to stdout, after which no exit code can mean that it was refused. */
void shim_verdict(struct chatshim_error *error, int exit_code, const char *errors, bool spoke);
