/* What the tracer learns from a thread that it has stopped. */
#pragma once

#include "lib/base/list.h"

#include <linux/seccomp.h>
#include <sys/types.h>

/* --- tracee.c */

/* Opens /proc/THREAD/NAME, or returns -1. */
int tracee_open(pid_t thread, const char *name, int flags);

/* False for the programs that build the jail, its first process, the proxy and the guard. */
bool tracee_is_plugins(pid_t thread);

/* Whether it handles or ignores the signal. */
bool tracee_survives(pid_t thread, int signal_number);

/* --- file_watch.c: The files that were missing or denied. */

struct file_watch *file_watch_begin(struct arena *arena);

/* The two ends of each system call. The error is 0 for a success. */
void file_watch_enter(struct file_watch *watch, pid_t thread, const struct seccomp_data *call);
void file_watch_leave(struct file_watch *watch, pid_t thread, int error);

/* Failures that the jail caused were reported as they happened. This lists the other missing
 * files. */
void file_watch_report(const struct file_watch *watch, bool lists_every_file);
