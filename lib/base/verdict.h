/* The verdict says how a launch ended. A plugin chooses its own exit code and shares stderr, so it
 * could make a crash look like a refusal or a limit. It cannot write a verdict.
 *
 * With VERDICT_FLAG, the supervisor writes one line to VERDICT_DESCRIPTOR once the jail is dead:
 *
 *     KIND EXIT_CODE TEXT
 *
 * There is no line if the launcher is killed, or if it refuses before the supervisor can run. */
#pragma once

#include "lib/base/verdict_flag.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    VERDICT_LINE_SIZE = 2048 /* the longest line with a NUL; a pipe takes it in one write */
};

enum verdict_kind {
    VERDICT_REFUSED,    /* none of the plugin's code ran */
    VERDICT_UNLOADABLE, /* a library did not reach mcp_main; the loader's reason is on stderr */
    VERDICT_LIMIT,      /* the memory, state, start-up or lifetime limit ended it */
    VERDICT_FORBIDDEN,  /* it was killed for a forbidden system call */
    VERDICT_EXITED,     /* it chose the exit code itself */
    VERDICT_KILLED,     /* by any other signal, or because a part of its jail failed */
    VERDICT_KIND_COUNT,
};

struct verdict {
    enum verdict_kind kind;
    int exit_code;
    char text[VERDICT_LINE_SIZE]; /* for people */
};

/* The word for KIND. On stderr it is also the tag that may end the launcher's last line, as in
 * "... [limit]". */
const char *verdict_kind_name(enum verdict_kind kind);

/* Writes the line with its newline, escaping the text and cutting it to fit. Returns its length. */
size_t verdict_format(const struct verdict *verdict, char line[VERDICT_LINE_SIZE]);

/* False unless the string is one whole line of that form. */
bool verdict_parse(const char *line, struct verdict *verdict);
