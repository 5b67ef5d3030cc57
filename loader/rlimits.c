#include "lib/wire/status.h"
#include "loader/loader.h"

#include <errno.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>

static void lower(unsigned resource, const char *name, rlim_t most)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) != 0)
        status_die("cannot read the limit on %s: %m", name);
    limit.rlim_cur = limit.rlim_max = MIN(most, limit.rlim_max);
    if (setrlimit(resource, &limit) != 0)
        status_die("cannot limit %s: %m", name);
}

static void lower_priority(int nice)
{
    const struct sched_param ordinary = {0};
    int policy = sched_getscheduler(0);

    if (policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE &&
        sched_setscheduler(0, SCHED_OTHER | (policy & SCHED_RESET_ON_FORK), &ordinary) != 0)
        status_die("cannot leave the caller's real-time scheduling: %m");
    lower(RLIMIT_RTPRIO, "real-time priority", 0);
    lower(RLIMIT_NICE, "priority", 0);
    /* EACCES: the caller's nice value is higher, and the plugin keeps that. */
    if (setpriority(PRIO_PROCESS, 0, nice) != 0 && errno != EACCES)
        status_die("cannot set the nice value: %m");
}

void rlimits_apply(const struct loader_config *config)
{
    const struct loader_config_header *header = &config->header;

    lower(RLIMIT_CORE, "core dumps", 0);
    if (header->open_files != 0)
        lower(RLIMIT_NOFILE, "open files", header->open_files);
    /* In the jail's own user namespace, this limit counts only the jail's tasks, the loader
     * included. */
    if (header->tasks != 0)
        lower(RLIMIT_NPROC, "tasks", header->tasks + 1);
    /* RLIMIT_AS would break runtimes that reserve address space, such as Node. */
    if (header->data_size != 0)
        lower(RLIMIT_DATA, "memory", header->data_size);
    if (header->file_size != 0)
        lower(RLIMIT_FSIZE, "file size", header->file_size);
    lower_priority(header->nice);
}
