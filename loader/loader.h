/* The loader's steps, in the order in which main.c takes them. */
#pragma once

#include "lib/wire/loader_config.h"

#include <stdnoreturn.h>
#include <sys/types.h>

/* The layers that the loader adds to bwrap's namespaces, a file for each. Each ends the process if
 * it cannot be set up, and binds every process that the loader starts. */

void landlock_apply(const struct loader_config *config);
void rlimits_apply(const struct loader_config *config);
void seccomp_apply(const struct loader_config *config);

/* Only in the plugin's process, and only where the disk watcher runs. */
void disk_filter_apply(const struct loader_config *config);

/* init.c: the loader as the first process of the jail's pid namespace. */

/* Forks. The child leads a new session, with no signal blocked. */
pid_t init_fork(void);

/* Passes signals on and reaps orphans until the plugin ends, then reports how. It also ends when a
 * sidecar does. When this process exits, the kernel kills whatever is left in the jail. */
noreturn void init_serve(pid_t plugin, const int liveness_pipes[SIDECAR_COUNT]);

/* Called by the child. It is a signal, so that a plugin's constructors find no channel open. */
void init_report_entry(void);

/* The last step. `loader` links library.c for it, and `loader-static` links command.c. */

/* The last checks, while the status channel is still open and none of the plugin's code has run. */
void plugin_check(const struct loader_config *config);

noreturn void plugin_run(const struct loader_config *config);

/* Tells the caller why the plugin could not be loaded, and exits. */
noreturn void plugin_fail(const struct loader_config *config, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
