/* Names the system calls that a jail's filter denies. The filter itself stays in force. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <sys/types.h>

/* Starts to trace a child that has not yet started a process of its own. */
bool trace_attach(pid_t child);

/* Follows the child and all that it starts until it ends, and gives its wait status. Each call
 * that the filter denies is named once on stderr. */
bool trace_follow(pid_t child, const struct sock_fprog *filter, int *status);
