/* The loader as the first process of the jail's pid namespace. */
#pragma once

#include <stdnoreturn.h>
#include <sys/types.h>

/* Forks. The child leads a new session, with no signal blocked. */
pid_t init_fork(void);

/* Passes signals on and reaps orphans until the plugin ends, then reports how. When this process
 * exits, the kernel kills whatever is left in the jail. */
noreturn void init_serve(pid_t plugin);

/* Called by the child. It is a signal, so that a plugin's constructors find no channel open. */
void init_report_entry(void);
