#include "jail/supervisor/supervisor.h"

#include "lib/policy/paths.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* -1 where the jail has no cgroup, or the kernel no such file. */
static int open_in_cgroup(const struct handoff *handoff, const char *name)
{
    const struct audit_subject *subject = &handoff->subject;
    char path[PATH_MAX];

    snprintf(path, sizeof path, JAIL_CGROUP_FORMAT "/%s", subject->pid, subject->request.plugin,
             name);
    return handoff->slots[SLOT_MEMORY_EVENTS] < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
}

int tasks_open_refusals(const struct handoff *handoff)
{
    return open_in_cgroup(handoff, "pids.events");
}

void tasks_check_refusals(const struct handoff *handoff, int *refusals)
{
    char text[32] = "";

    if (*refusals < 0)
        return;
    if (pread(*refusals, text, sizeof text - 1, 0) > 0 && strcmp(text, "max 0\n") == 0)
        return;
    if (text[0] != '\0')
        caller_tell(handoff,
                    "the plugin met its limit on processes and threads; raise 'tasks' in [limits]");
    close(*refusals);
    *refusals = -1;
}

void tasks_check_peak(const struct handoff *handoff, uint64_t full_count)
{
    int peak = full_count == 0 ? -1 : open_in_cgroup(handoff, "pids.peak");
    char text[32] = "";

    if (peak < 0)
        return;
    if (read(peak, text, sizeof text - 1) > 0 && strtoull(text, NULL, 10) >= full_count)
        caller_tell(handoff, "the plugin was at or near its limit on processes and threads; if it "
                             "failed to start one, raise 'tasks' in [limits]");
    close(peak);
}
