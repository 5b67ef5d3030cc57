/* Has the confined parser look at a shared library. It is never loaded, which would run its code.
 */
#pragma once

#include "admin/parser/parser.h"
#include "lib/base/list.h"

#define LIBRARY_ENTRY_POINT "mcp_main"

/* The first thing that keeps a file from being a plugin's library. */
enum library_fault {
    LIBRARY_NOT_ELF,
    LIBRARY_OTHER_PROCESSOR,
    LIBRARY_NOT_SHARED,
    LIBRARY_CUT_SHORT, /* from here on, it is a shared library for this machine */
    LIBRARY_NO_ENTRY_POINT,
    LIBRARY_NO_FAULT,
};

struct library {
    enum library_fault fault;
    struct list needed;   /* DT_NEEDED: the names of other libraries */
    struct list run_path; /* the folders of DT_RUNPATH or else DT_RPATH, with $ORIGIN as written */
    bool has_runpath_entry; /* unlike DT_RPATH, that does not also serve the needed libraries */
};

/* Fails only if the parser does. */
bool library_inspect(struct arena *arena, int descriptor, struct library *library,
                     struct problem *problem);

/* The task sends up to LIBRARY_MAX_ENTRIES texts of the dynamic section, and then the fault. */
enum {
    MESSAGE_NEEDED = MESSAGE_OF_TASK,
    MESSAGE_RUNPATH,
    MESSAGE_RPATH,
    MESSAGE_LIBRARY_FAULT, /* one byte */
    LIBRARY_MAX_ENTRIES = 1024,
};
