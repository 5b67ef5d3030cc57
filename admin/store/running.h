/* The jails that are running, found through /proc. */
#pragma once

#include "admin/store/selection.h"
#include "lib/base/list.h"
#include "lib/base/problem.h"

#include <stdint.h>

struct running_jail {
    struct jail_names names;
    pid_t pid;        /* the supervisor's PID, which the caller knows as the launcher's */
    uint64_t started; /* clock ticks since boot; tells this process from a later one with its PID */
    pid_t first;      /* the supervisor's child: killing it ends the whole jail; or 0 */
    uint64_t first_started;
};

struct running_jails {
    struct running_jail *items;
    size_t count;
    struct task *tasks; /* every process, for running_measure */
    size_t task_count;
};

struct jail_usage {
    double age_seconds;
    double cpu_seconds;
    uint64_t memory_bytes; /* pages that processes share count once */
    unsigned processes;
};

/* Whether the process runs our private program of that name, from this build or any other. */
bool running_executes(pid_t pid, const char *name);

/* Needs root. */
bool running_find(struct arena *arena, const struct selection *selection,
                  struct running_jails *jails, struct problem *problem);

/* A launch that has read its policy can be found only once its launcher has become the supervisor.
 * This waits for that, and kills a launcher that its caller holds up for three seconds. */
void running_await_supervisors(struct arena *arena);

/* Sums the supervisor and its descendants. */
struct jail_usage running_measure(const struct running_jails *jails,
                                  const struct running_jail *jail);

/* Opens the sealed copy of the policy file that the jail was launched with, which its supervisor
 * keeps. The file is the one with that section: "profile" or "plugin". -1 if there is none. */
int running_open_policy(struct arena *arena, const struct running_jail *jail, const char *section);

/* A pidfd, or -1 with errno ESRCH if that process has ended, even if its number is in use again. */
int running_open(pid_t pid, uint64_t started);
