/* The gateway's log: lines on stderr, which systemd and container engines collect. */
#pragma once

/* Escapes the text. A line is dropped rather than waited for, so a stalled log stalls no call. */
void journal_write(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Writes the line and exits with 1. */
_Noreturn void journal_die(const char *format, ...) __attribute__((format(printf, 1, 2)));
