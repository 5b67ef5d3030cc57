/* The receiving end of a handoff, in the supervisor and the builder. */
#pragma once

#include "launcher/handoff.h"

/* Reads the handoff and closes its file. The slots from first to before end, which are the ones
 * that this program was given, become close-on-exec again. */
bool receive_handoff(struct handoff *handoff, enum slot first, enum slot end,
                     struct problem *problem);
