/* The server's side of gateway/errand.h. */
#pragma once

#include "gateway/errand.h"

/* `name` is the client's or the plugin's, as the kind has it. A file that is optional and missing
 * leaves -1 in the descriptor. */
bool ask_to_open(enum errand_kind kind, const char *name, int *descriptor, struct problem *problem);

/* `streams` become the program's stdin, stdout and stderr, and stay the caller's to close. Returns
 * the control socket, or -1 with errno. */
int ask_to_start(const struct errand *errand, const int *streams);
