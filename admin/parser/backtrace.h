/* Has the confined parser unwind the stack of a plugin's thread, which reads the plugin's ELF and
 * DWARF. */
#pragma once

#include "admin/parser/parser.h"

/* Prints the frames on stderr, after "the plugin OCCASION here:". The caller must be the thread's
 * tracer, and the thread stopped. */
void backtrace_print(pid_t thread, const char *occasion);

enum {
    /* To the parser, whose stdin is the thread's /proc/THREAD/mem. */
    MESSAGE_MAPS = MESSAGE_OF_TASK, /* the text of /proc/THREAD/maps */
    MESSAGE_REGISTERS,              /* a struct user_regs_struct */
    /* From the parser. An empty one is the last. */
    MESSAGE_FRAME,
    BACKTRACE_MAX_FRAMES = 48,
};
