/* Looks at a plugin's processes and threads from outside its jail, for the disk watcher. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>

/* The jail's own /proc, which shows neither the guard nor the proxy. NULL until bwrap has entered
 * the jail's root, which is our working folder. */
DIR *jail_tasks_open_proc(void);

/* `task` is the folder /proc/PID/task/TID. The first thread is the first that has not ended. */
typedef void task_visitor(int task, bool is_first_thread, void *context);

/* Visits every thread but the loader's. */
void jail_tasks_visit(DIR *proc, task_visitor *visit, void *context);

/* False for a thread that is ending, or has ended. */
bool jail_tasks_has_memory(int task);

/* NULL, with errno, on failure. */
DIR *jail_tasks_open_folder(int parent, const char *name);

/* The folder's next name that is a number, or NULL. */
const char *jail_tasks_next_number(DIR *folder);

struct jail_activity {
    bool is_running;
    uint64_t switches; /* a digest of the counts of context switches, which any run changes */
    uint64_t written_bytes;
};

struct jail_activity jail_tasks_activity(DIR *proc);
