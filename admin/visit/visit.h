/* What `switchboard shell` and `switchboard login` share. */
#pragma once

#include "admin/store/selection.h"
#include "policy/manifest.h"

#include <stdint.h>

/* --- command.c: The command line of wire/visit.h. */

/* Checks the names, fills in a missing profile from the manifest, and takes root for a missing
 * caller. The command ends with "--", so that words can follow. */
bool visit_command(struct arena *arena, struct selection *selection, const char *network,
                   struct manifest *manifest, struct list *command, struct problem *problem);

/* --- terminal.c: The administrator's terminal stays outside the jail, which gets one of its own.
 */

bool visit_in_terminal(const struct list *command, int *code, struct problem *problem);

/* --- port.c: One port of a jail's loopback, reachable on the host's. */

enum {
    VISIT_LISTENERS = 2
};

/* For IPv4 and, where the host has it, IPv6; else -1. */
bool visit_listen(uint16_t port, int listeners[VISIT_LISTENERS], struct problem *problem);

/* Accepts a connection, and has a child relay it into the jail that this process has started. */
void visit_relay(int listener, uint16_t port, const struct selection *selection);

/* --- copy.c */

/* Copies between two pairs of descriptors until the far side has said all. Calls `interrupted`,
 * unless NULL, after each signal. */
void visit_copy(int near_input, int near_output, int far, void (*interrupted)(int far));
