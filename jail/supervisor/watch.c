#include "jail/supervisor/supervisor.h"

#include "lib/base/clock.h"
#include "lib/policy/limits.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEVER UINT64_MAX

enum {
    STATE_RETRY_MS = 10
};

enum source {
    SOURCE_STATUS,
    SOURCE_SIGNALS,
    SOURCE_CALLER,
    SOURCE_KEEPER,
    SOURCE_TASKS,  /* the cgroup's count of the forks that it has refused */
    SOURCE_OUTPUT, /* the first pipe of history->copies */
    SOURCE_COUNT = SOURCE_OUTPUT + OUTPUT_COPY_MOST,
};

struct watch {
    const struct handoff *handoff;
    struct history *history;
    struct pollfd sources[SOURCE_COUNT];
    struct unread_status unread;
    uint64_t started_ms;
    uint64_t kill_at_ms;
    struct memory_watch memory;
    uint64_t measure_at_ms;
};

/* The jail's first process is pid 1 of a namespace, so all that it started dies with it. */
static void kill_jail(struct watch *watch)
{
    kill(watch->handoff->jail_pid, SIGKILL);
    watch->kill_at_ms = NEVER;
}

/* bwrap and the loader share a process group. As a pid 1, bwrap ignores the signal. */
static void signal_plugin(const struct watch *watch, int number)
{
    if (watch->history->was_confined)
        kill(-watch->handoff->jail_pid, number);
}

static void stop_jail(struct watch *watch, enum ending ending, int number)
{
    if (watch->history->ending == ENDING_OWN) {
        watch->history->ending = ending;
        watch->kill_at_ms = (uint64_t)clock_now_ms() + WATCH_GRACE_MS;
    }
    /* Until the loader is ready, nothing would pass a signal on, so the jail is killed instead. */
    watch->history->was_cut_short |= !watch->history->was_confined;
    if (watch->history->was_cut_short || number == SIGKILL)
        kill_jail(watch);
    else
        signal_plugin(watch, number);
}

static uint64_t limit_time(const struct watch *watch, uint64_t limit_ms)
{
    if (limit_ms == LIMIT_NONE || watch->history->ending != ENDING_OWN)
        return NEVER;
    return watch->started_ms + limit_ms;
}

static void measure_memory(struct watch *watch)
{
    struct history *history = watch->history;
    uint64_t wait_ms;

    watch->measure_at_ms = NEVER;
    if (watch->memory.proc == NULL && !memory_begin(&watch->memory, watch->handoff->jail_pid))
        history->lost_sight_of_memory = true;
    else if (!memory_is_within(&watch->memory, history->watched_memory, &wait_ms))
        history->was_out_of_memory = true;
    else
        watch->measure_at_ms = (uint64_t)clock_now_ms() + wait_ms;
    if (watch->measure_at_ms == NEVER)
        kill_jail(watch);
}

/* Acts on a deadline that has passed. Returns the milliseconds until the next one, or -1 if there
 * is none. */
static int handle_deadlines(struct watch *watch)
{
    const struct history *history = watch->history;
    uint64_t startup = history->has_entered ? NEVER : limit_time(watch, history->startup_ms);
    uint64_t lifetime = limit_time(watch, history->lifetime_ms);
    uint64_t measure =
        history->was_confined && history->watched_memory != 0 ? watch->measure_at_ms : NEVER;
    uint64_t next = MIN(MIN(watch->kill_at_ms, measure), MIN(startup, lifetime));
    uint64_t now = (uint64_t)clock_now_ms();

    if (history->awaits_state_until_ms != 0 && next > now)
        return (int)MIN(next - now, STATE_RETRY_MS);
    if (next == NEVER)
        return -1;
    if (next > now)
        return (int)MIN(next - now, INT_MAX);
    if (next == startup)
        stop_jail(watch, ENDING_STARTUP, SIGKILL);
    else if (next == lifetime)
        stop_jail(watch, ENDING_LIFETIME, SIGTERM);
    else if (next == measure)
        measure_memory(watch);
    else
        kill_jail(watch);
    return 0;
}

/* The firewall's nftables table lasts while someone holds its socket. If the keeper has ended, this
 * gets the new keeper's socket. Returns the wait, shortened while there is no keeper yet. */
static int follow_keeper(struct watch *watch, int wait_ms)
{
    struct wall_hold *hold = &watch->history->firewall.hold;

    if (hold->table >= 0 && (hold->keeper < 0 || watch->sources[SOURCE_KEEPER].revents))
        wall_hold_renew(hold);
    watch->sources[SOURCE_KEEPER] = (struct pollfd){.fd = hold->keeper};
    if (hold->table < 0 || hold->keeper >= 0)
        return wait_ms;
    return wait_ms < 0 ? WALL_HOLD_RENEWAL_MS : MIN(wait_ms, WALL_HOLD_RENEWAL_MS);
}

/* Also begins to poll a pipe that has just arrived, and stops once it has no writer left. */
static void copy_output(struct watch *watch)
{
    struct output_copies *copies = &watch->history->copies;

    for (size_t i = 0; i < copies->count; i++) {
        struct pollfd *source = &watch->sources[SOURCE_OUTPUT + i];

        output_copy_run(watch->handoff, &copies->items[i]);
        source->fd = source->revents & POLLHUP ? -1 : copies->items[i].pipe;
    }
}

static void handle_signal(struct watch *watch)
{
    struct signalfd_siginfo signal;

    if (read(watch->sources[SOURCE_SIGNALS].fd, &signal, sizeof signal) != sizeof signal)
        return;

    int number = (int)signal.ssi_signo;

    if (number == SIGUSR1 || number == SIGUSR2) {
        signal_plugin(watch, number);
    } else if (number != SIGCHLD && number != SIGPIPE) {
        watch->history->passed_signal = number;
        stop_jail(watch, ENDING_SIGNAL, number);
    }
}

static int open_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGPIPE, SIGTERM, SIGINT,
                                  SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&set, numbers[i]);
    return sigprocmask(SIG_BLOCK, &set, NULL) == 0 ? signalfd(-1, &set, SFD_CLOEXEC) : -1;
}

/* A pidfd follows the whole process. The parent-death signal would follow just one thread. */
static bool open_caller(struct watch *watch, struct problem *problem)
{
    pid_t caller = watch->handoff->caller_pid;
    int *descriptor = &watch->sources[SOURCE_CALLER].fd;
    struct pollfd output = {.fd = STDOUT_FILENO};

    *descriptor = caller == 0 ? -1 : pidfd_open(caller, 0);
    if (caller != 0 && *descriptor < 0 && errno != ESRCH)
        return problem_set(problem, "cannot watch the caller: %m");
    /* A caller that died before the launcher could note its pid has left no reader of stdout. */
    if (getppid() != caller || poll(&output, 1, 0) == 1)
        return problem_set(problem, "the caller has ended, or has closed the plugin's stdout; keep "
                                    "both for as long as the plugin is to run");
    return true;
}

static bool begin_watch(struct watch *watch, struct problem *problem)
{
    for (int i = 0; i < SOURCE_COUNT; i++)
        watch->sources[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    /* Set before exec, this would have made older kernels reset our other UIDs to the real one. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || geteuid() != watch->handoff->account.uid)
        return problem_set(problem,
                           "the supervisor did not keep the profile's user, so it could not "
                           "stop the jail; start the caller without NoNewPrivileges or a tracer");
    watch->sources[SOURCE_STATUS].fd = watch->handoff->slots[SLOT_STATUS];
    watch->sources[SOURCE_SIGNALS].fd = open_signals();
    if (watch->sources[SOURCE_SIGNALS].fd < 0)
        return problem_set(problem, "cannot wait for signals: %m");
    watch->sources[SOURCE_TASKS] =
        (struct pollfd){.fd = tasks_open_refusals(watch->handoff), .events = POLLPRI};
    if (!open_caller(watch, problem) || !caller_check_verdict_descriptor(watch->handoff, problem))
        return false;
    close_range(STDIN_FILENO, STDOUT_FILENO, 0);
    confirmation_make(watch->handoff, &watch->history->firewall);
    return true;
}

bool watch_jail(const struct handoff *handoff, struct history *history, struct problem *problem)
{
    struct watch watch = {handoff, history, .started_ms = (uint64_t)clock_now_ms(),
                          .kill_at_ms = NEVER};
    struct pollfd *sources = watch.sources;
    pid_t ended;

    *history = (struct history){.startup_ms = limits_default.startup_ms, .exit_code = -1};
    if (!begin_watch(&watch, problem))
        return false;
    while ((ended = waitpid(handoff->jail_pid, &history->jail_status, WNOHANG)) == 0) {
        if (poll(sources, SOURCE_COUNT, follow_keeper(&watch, handle_deadlines(&watch))) < 0 &&
            errno != EINTR)
            return problem_set(problem, "cannot wait for the jail: %m");
        if (sources[SOURCE_STATUS].revents && !messages_receive(&watch.unread, handoff, history))
            sources[SOURCE_STATUS].fd = -1;
        copy_output(&watch);
        messages_admit_if_alone(handoff, history);
        if (history->disk_excess[0] != '\0')
            kill_jail(&watch);
        if (sources[SOURCE_TASKS].revents)
            tasks_check_refusals(handoff, &sources[SOURCE_TASKS].fd);
        if (sources[SOURCE_SIGNALS].revents)
            handle_signal(&watch);
        if (sources[SOURCE_CALLER].revents) {
            sources[SOURCE_CALLER].fd = -1;
            stop_jail(&watch, ENDING_CALLER_GONE, SIGTERM);
        }
    }
    if (ended < 0)
        return problem_set(problem, "cannot wait for the jail: %m");
    messages_receive(&watch.unread, handoff, history);
    copy_output(&watch);
    tasks_check_refusals(handoff, &sources[SOURCE_TASKS].fd);
    tasks_check_peak(handoff, history->full_task_count);
    return true;
}
