/* The supervisor's end of the status channel, and its lines to the caller. */
#pragma once

#include "launcher/supervisor/watch.h"

struct inbox {
    char bytes[2 * LINE_SIZE];
    size_t used;
};

/* Takes what has arrived, without waiting. Returns false once the channel has closed. */
bool messages_receive(struct inbox *inbox, const struct handoff *handoff, struct report *report);

/* Writes "launcher: TEXT" to stderr. Gives up if the caller leaves stderr full. */
void messages_tell_caller(const char *text);
