/* What a plugin keeps under /var/lib, in folders that only root can enter. */
#pragma once

#include "wire/handoff.h"

/* Fills SLOT_STATE with this caller's, plugin's, profile's and instance's folder, made if new. */
bool storage_open_state(struct arena *arena, struct handoff *handoff, struct problem *problem);

/* Fills SLOT_DENIED. */
bool storage_open_denied(struct arena *arena, struct handoff *handoff, struct problem *problem);
