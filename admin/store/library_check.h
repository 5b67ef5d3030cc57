/* Looks at a plugin's library without loading it, since loading would run its code. */
#pragma once

#include "lib/base/list.h"
#include "lib/base/problem.h"

/* Refuses what is not a whole shared library, for this machine, that exports mcp_main. */
bool library_check(const char *path, struct problem *problem);

/* The same, but gives the very file that was checked, open at its start; or -1. */
int library_open(const char *path, struct problem *problem);

/* What a library's dynamic section asks of the loader. */
struct library_links {
    struct list needed;    /* the names of other libraries */
    struct list folders;   /* its run path, with $ORIGIN as written */
    bool hands_folders_on; /* an old-style run path also serves the libraries that it needs */
};

/* False unless the file is a shared library for this machine. */
bool library_read_links(struct arena *arena, const char *path, struct library_links *links);
