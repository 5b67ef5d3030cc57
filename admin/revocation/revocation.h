/* Ends the jails that still have a right which a command has taken away. No command decides that
 * for itself: whatever changes policy notes it here first, and `main` enforces the result. */
#pragma once

#include "lib/base/problem.h"

/* Call it with the lock, before a change to the plugin's manifest, secrets or pins. */
void revocation_note_plugin(const char *plugin);

/* Call it once the profiles, as they now stand in their files, have been applied. */
void revocation_note_profiles(void);

/* Compares what was noted with the present policy, ends the jails that have lost something, and
 * names them. With `spares_stdout`, as for --json, it names them on stderr. */
bool revocation_enforce(bool spares_stdout, struct problem *problem);
