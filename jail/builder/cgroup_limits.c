#include "jail/builder/builder.h"

#include "lib/wire/status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define UNLISTED_DISKS "cannot list the disks in /sys/block: %m; set io_read and io_write to none"

enum {
    CPU_PERIOD_US = 100000,
    OWN_TASKS = 2,      /* bwrap and the loader */
    BURST_TASKS = 1,    /* the process that ends the burst */
    WATCHER_TASKS = 1,  /* the mask watcher or the disk watcher */
    SIDECAR_TASKS = 3,  /* the proxy or the guard, and its own bwrap and loader */
    STARTING_TASKS = 2, /* the process that waits for a sidecar, beside the plugin's first */
};

static bool put(int file, const char *text)
{
    return write(file, text, strlen(text)) == (ssize_t)strlen(text);
}

static bool set(const struct launch *launch, enum slot slot, const char *name, const char *text,
                struct problem *problem)
{
    return launch->handoff.slots[slot] < 0 || put(launch->handoff.slots[slot], text) ||
           problem_set(problem, "cannot set %s to %s: %m; check [limits]", name, text);
}

static const char *number_or_max(struct arena *arena, uint64_t limit, uint64_t number)
{
    return limit == LIMIT_NONE ? "max" : arena_format(arena, "%" PRIu64, number);
}

/* The number of tasks in the cgroup when the plugin is at its limit. */
static uint64_t full_count(const struct launch *launch)
{
    return launch->plan.limits.tasks + OWN_TASKS +
           (launch->plan.hiding_count > 0 ? WATCHER_TASKS : 0) +
           (launch->plan.limited_folders.count > 0 ? WATCHER_TASKS : 0) +
           (launch->manifest.egress.enabled ? SIDECAR_TASKS : 0) +
           (launch->manifest.tools.enabled ? SIDECAR_TASKS : 0);
}

/* The guard has started before the plugin does, and forks no more. The proxy forks for each
 * look-up, and only an rlimit keeps the plugin out of that room. */
bool cgroup_limits_hold_tasks_exactly(const struct launch *launch)
{
    return launch->handoff.slots[SLOT_PIDS_MAX] >= 0 && !launch->manifest.egress.enabled &&
           (!launch->manifest.tools.enabled || launch->plan.limits.tasks > STARTING_TASKS);
}

static bool limit_tasks(struct launch *launch, unsigned passing_tasks, struct problem *problem)
{
    uint64_t limit = launch->plan.limits.tasks;
    uint64_t tasks = full_count(launch) + passing_tasks +
                     (cgroup_limits_hold_tasks_exactly(launch) ? 0 : STARTING_TASKS) +
                     (launch->manifest.egress.enabled ? EGRESS_MAX_LOOKUPS : 0);

    return set(launch, SLOT_PIDS_MAX, "pids.max", number_or_max(&launch->arena, limit, tasks),
               problem);
}

static bool limit_disk(struct launch *launch, const char *disk, const char *rates,
                       struct problem *problem)
{
    struct arena *arena = &launch->arena;
    int file =
        openat(dirfd(launch->disks), arena_format(arena, "%s/dev", disk), O_RDONLY | O_CLOEXEC);
    char device[32] = "";

    /* ENOENT and ENODEV: the disk has just gone, or is a hidden path to another. */
    if (file < 0 && errno == ENOENT)
        return true;
    if (file < 0 || read(file, device, sizeof device - 1) <= 0)
        return problem_set(problem, "cannot read the device number of %s: %m", disk);
    close(file);
    device[strcspn(device, "\n")] = '\0';
    return put(launch->handoff.slots[SLOT_IO_MAX], arena_format(arena, "%s %s", device, rates)) ||
           errno == ENODEV || problem_set(problem, "cannot limit input and output on %s: %m", disk);
}

/* io.max takes one line for each disk. */
static bool limit_disks(struct launch *launch, struct problem *problem)
{
    const struct limits *limits = &launch->plan.limits;
    struct arena *arena = &launch->arena;
    const char *rates = arena_format(arena, "rbps=%s wbps=%s",
                                     number_or_max(arena, limits->io_read, limits->io_read),
                                     number_or_max(arena, limits->io_write, limits->io_write));

    /* Only errno tells the end of the list from a failure to read it. */
    for (const struct dirent *entry; (errno = 0, entry = readdir(launch->disks)) != NULL;)
        if (entry->d_name[0] != '.' && !limit_disk(launch, entry->d_name, rates, problem))
            return false;
    return errno == 0 || problem_set(problem, UNLISTED_DISKS);
}

bool cgroup_limits_make_steady(struct launch *launch, struct problem *problem)
{
    struct arena *arena = &launch->arena;
    uint64_t millicores = launch->plan.limits.cpu_millicores;
    const char *quota = number_or_max(arena, millicores, millicores * CPU_PERIOD_US / 1000);

    return (launch->disks == NULL || limit_disks(launch, problem)) &&
           set(launch, SLOT_CPU_MAX, "cpu.max", arena_format(arena, "%s %d", quota, CPU_PERIOD_US),
               problem) &&
           limit_tasks(launch, 0, problem);
}

static bool limit_memory(struct launch *launch, struct problem *problem)
{
    uint64_t bytes = launch->plan.limits.memory;

    return set(launch, SLOT_MEMORY_MAX, "memory.max", number_or_max(&launch->arena, bytes, bytes),
               problem) &&
           set(launch, SLOT_SWAP_MAX, "memory.swap.max", "0", problem) &&
           set(launch, SLOT_OOM_GROUP, "memory.oom.group", "1", problem);
}

void cgroup_limits_apply(struct launch *launch)
{
    const struct limits *limits = &launch->plan.limits;
    const int *slots = launch->handoff.slots;
    bool limits_cpu = slots[SLOT_CPU_MAX] >= 0 && limits->cpu_millicores != LIMIT_NONE;
    bool limits_disks = slots[SLOT_IO_MAX] >= 0 &&
                        (limits->io_read != LIMIT_NONE || limits->io_write != LIMIT_NONE);
    struct problem problem;

    if (slots[SLOT_PIDS_MAX] >= 0 && launch->manifest.egress.enabled &&
        limits->tasks > STARTING_TASKS)
        status_send(STATUS_TASKS, full_count(launch), "");
    /* The jail's root will be staged over /sys. */
    if (limits_disks && (launch->disks = opendir("/sys/block")) == NULL)
        status_die(UNLISTED_DISKS);
    launch->has_burst = limits->burst_ms != LIMIT_NONE && (limits_cpu || limits_disks);
    /* A process's own nice value counts only among those of its cgroup. */
    if (!limit_memory(launch, &problem) ||
        !set(launch, SLOT_CPU_NICE, "cpu.weight.nice",
             arena_format(&launch->arena, "%" PRIu64, limits->nice), &problem))
        status_fail(&problem);
    if (launch->has_burst ? !limit_tasks(launch, BURST_TASKS, &problem)
                          : !cgroup_limits_make_steady(launch, &problem))
        status_fail(&problem);
}
