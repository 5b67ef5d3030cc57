#include "launcher/builder/builder.h"

#include "wire/status.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    CPU_PERIOD_US = 100000,
    OWN_TASKS = 2,    /* bwrap and the loader */
    PROXY_TASKS = 32, /* the proxy, its threads, and its own bwrap and loader */
    GUARD_TASKS = 4,  /* the guard, its own bwrap and loader, and the child that makes its root */
};

static bool put(int file, const char *text)
{
    return write(file, text, strlen(text)) == (ssize_t)strlen(text);
}

static void set(const struct launch *launch, enum slot slot, const char *name, const char *text)
{
    if (launch->handoff.slots[slot] >= 0 && !put(launch->handoff.slots[slot], text))
        status_die("cannot set %s to %s: %m; check [limits]", name, text);
}

static const char *number_or_max(struct arena *arena, uint64_t limit, uint64_t number)
{
    return limit == LIMIT_NONE ? "max" : arena_format(arena, "%" PRIu64, number);
}

static void limit_disk(struct launch *launch, const char *disk, const char *rates)
{
    int file = open(arena_format(&launch->arena, "/sys/block/%s/dev", disk), O_RDONLY | O_CLOEXEC);
    char device[32] = "";

    /* ENOENT and ENODEV: the disk has just gone, or is a hidden path to another. */
    if (file < 0 && errno == ENOENT)
        return;
    if (file < 0 || read(file, device, sizeof device - 1) <= 0)
        status_die("cannot read the device number of %s: %m", disk);
    close(file);
    device[strcspn(device, "\n")] = '\0';
    if (!put(launch->handoff.slots[SLOT_IO_MAX],
             arena_format(&launch->arena, "%s %s", device, rates)) &&
        errno != ENODEV)
        status_die("cannot limit input and output on %s: %m", disk);
}

/* io.max takes one line for each disk. */
static void limit_disks(struct launch *launch)
{
    const struct limits *limits = &launch->plan.limits;
    struct arena *arena = &launch->arena;
    const char *rates = arena_format(arena, "rbps=%s wbps=%s",
                                     number_or_max(arena, limits->io_read, limits->io_read),
                                     number_or_max(arena, limits->io_write, limits->io_write));
    DIR *disks = opendir("/sys/block");

    /* Only errno tells the end of the list from a failure to read it. */
    for (const struct dirent *entry; disks != NULL && (errno = 0, entry = readdir(disks)) != NULL;)
        if (entry->d_name[0] != '.')
            limit_disk(launch, entry->d_name, rates);
    if (disks == NULL || errno != 0)
        status_die("cannot list the disks in /sys/block: %m; set io_read and io_write to none");
    closedir(disks);
}

void cgroup_limits_apply(struct launch *launch)
{
    const struct limits *limits = &launch->plan.limits;
    struct arena *arena = &launch->arena;
    uint64_t tasks = limits->tasks + OWN_TASKS +
                     (launch->manifest.egress.enabled ? PROXY_TASKS : 0) +
                     (launch->manifest.tools.enabled ? GUARD_TASKS : 0);
    uint64_t quota_us = limits->cpu_millicores * CPU_PERIOD_US / 1000;

    set(launch, SLOT_MEMORY_MAX, "memory.max",
        number_or_max(arena, limits->memory, limits->memory));
    set(launch, SLOT_SWAP_MAX, "memory.swap.max", "0");
    set(launch, SLOT_OOM_GROUP, "memory.oom.group", "1");
    set(launch, SLOT_PIDS_MAX, "pids.max", number_or_max(arena, limits->tasks, tasks));
    set(launch, SLOT_CPU_MAX, "cpu.max",
        arena_format(arena, "%s %d", number_or_max(arena, limits->cpu_millicores, quota_us),
                     CPU_PERIOD_US));
    /* A process's own nice value counts only among those of its cgroup. */
    set(launch, SLOT_CPU_NICE, "cpu.weight.nice", arena_format(arena, "%" PRIu64, limits->nice));
    if (launch->handoff.slots[SLOT_IO_MAX] >= 0 &&
        (limits->io_read != LIMIT_NONE || limits->io_write != LIMIT_NONE))
        limit_disks(launch);
}
