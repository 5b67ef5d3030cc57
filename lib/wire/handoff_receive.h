/* The receiving end of lib/wire/handoff.h, which the setuid program does not link. */
#pragma once

#include "lib/wire/handoff.h"

/* Reads the handoff and closes its file. The slots from first to before end,
 * which are the ones that this program was given, become close-on-exec again. */
bool handoff_receive(struct handoff *handoff, enum slot first, enum slot end,
                     struct problem *problem);

/* Replaces the launcher's refusal by a more helpful one, where there is one. Root does not check
 * keys, so a misspelt 'profiles' looks to it like a missing one. */
void handoff_explain_refusal(const struct handoff *handoff, struct problem *refusal);
