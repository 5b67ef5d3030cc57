/* The gateway's log: lines on stderr, which systemd and container engines collect. */
#pragma once

#include <stdbool.h>

#define GATEWAY_PREFIX "switchboard-gateway: "

/* Set by --debug. */
extern bool journal_is_debugging;

/* Escapes the text. A line is dropped rather than waited for, so a stalled log stalls no call. */
void journal_write(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Explains a decision, with --debug only. Never pass it a key, a token, a session's ID, a user's
 * ID, or any part of a message's params or result. */
void journal_debug(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Writes the line and exits with 1. */
_Noreturn void journal_die(const char *format, ...) __attribute__((format(printf, 1, 2)));
