/* Visits a tree that may be hostile: of any depth, with links to anywhere, and changing meanwhile.
 * It follows no link, enters no other mount, and holds one descriptor however deep it is. */
#pragma once

#include "lib/base/problem.h"

#include <stddef.h>
#include <sys/stat.h>

struct walk_entry {
    int folder; /* the entry is `name` in this folder */
    const char *name;
    const char *path; /* for messages only; the middle of a very long one is left out */
    size_t depth;     /* 0 for the top */
    struct stat status;
};

/* A visitor returns false, with errno set, to end the walk. */
typedef bool walk_visitor(const struct walk_entry *entry, void *context);

struct walk {
    const char *verb;    /* for "cannot VERB PATH" */
    walk_visitor *visit; /* every entry, a folder before its content */
    walk_visitor *leave; /* every folder, after its content; may be NULL */
    void *context;
};

/* The top may be a file. Links are followed only above it. */
bool walk_tree(const char *path, const struct walk *walk, struct problem *problem);
