/* Ends the burst. A process of its own does so, because the caller could suspend the supervisor
 * with SIGSTOP and keep the jail unlimited. */
#include "jail/builder/builder.h"

#include "lib/wire/status.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

static void close_others(const struct launch *launch, int timer)
{
    const int *slots = launch->handoff.slots;
    const int kept[] = {
        STDERR_FILENO,       timer,
        slots[SLOT_CPU_MAX], slots[SLOT_PIDS_MAX],
        slots[SLOT_IO_MAX],  launch->disks == NULL ? -1 : dirfd(launch->disks),
    };

    sidecar_close_others(kept, COUNT(kept));
}

int burst_begin(const struct launch *launch)
{
    uint64_t ms = launch->plan.limits.burst_ms;
    const struct itimerspec once = {.it_value = {(time_t)(ms / 1000), (long)(ms % 1000) * 1000000}};
    /* A sleep would last as much longer as the caller's timer slack allows. */
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    sigset_t all;

    /* A real-time process could be killed by the caller's RLIMIT_RTTIME. Only one that is not
     * real-time can be refused this. */
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    /* The supervisor passes the caller's signals on to our process group. */
    sigfillset(&all);
    /* Undumpable, since the builder has read the secrets. */
    if (timer < 0 || prctl(PR_SET_DUMPABLE, 0) != 0 ||
        timerfd_settime(timer, 0, &once, NULL) != 0 || sigprocmask(SIG_SETMASK, &all, NULL) != 0)
        status_die("cannot time the burst: %m; set 'burst = none' in [limits]");
    return timer;
}

void burst_end(struct launch *launch, int timer)
{
    struct problem problem;
    uint64_t expiries;

    close_others(launch, timer);
    /* If the wait fails, the limits only come sooner. */
    (void)!read(timer, &expiries, sizeof expiries);
    if (cgroup_limits_make_steady(launch, &problem))
        _exit(0);
    dprintf(STDERR_FILENO, STATUS_REFUSAL_FORMAT, problem.text);
    sidecar_kill_jail();
}
