/* Tells where a plugin crashed, and what its jail denied it. The jail stays in force. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <sys/types.h>

struct trace_options {
    const struct sock_fprog *filter; /* the jail's; with NULL, no system call is looked at */
    bool gives_backtraces;
    bool lists_every_file;
};

/* Starts to trace a child that has not yet started a process of its own. */
bool trace_attach(pid_t child);

/* Follows the child and all that it starts until it ends, and gives its wait status. What it finds
 * goes to stderr, each call and file once. */
bool trace_follow(pid_t child, const struct trace_options *options, int *status);
