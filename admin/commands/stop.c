/* switchboard stop */
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "admin/cli/output.h"
#include "admin/record/changes.h"
#include "admin/store/running.h"
#include "admin/store/store.h"
#include "lib/base/clock.h"
#include "lib/os/file.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <unistd.h>

enum {
    /* Longer than the supervisor's own grace period, so that it normally ends the jail itself. */
    GRACE_MS = 5000,
    KILL_MS = 30000,
};

/* False only if the kernel forbids it. */
static bool send_signal(pid_t pid, uint64_t started, int number)
{
    int pidfd = running_open(pid, started);
    bool is_allowed = pidfd < 0 || pidfd_send_signal(pidfd, number, NULL, 0) == 0 ||
                      (errno != EPERM && errno != EACCES);

    file_close(pidfd);
    return is_allowed;
}

static bool process_ends_by(pid_t pid, uint64_t started, int64_t deadline)
{
    struct pollfd end = {.fd = running_open(pid, started), .events = POLLIN};

    if (end.fd < 0)
        return errno == ESRCH;

    int64_t left = deadline - clock_now_ms();
    bool ended = poll(&end, 1, (int)MAX(left, 0)) > 0;

    close(end.fd);
    return ended;
}

static bool jail_ends_by(const struct running_jail *jail, int64_t deadline)
{
    return process_ends_by(jail->pid, jail->started, deadline) &&
           process_ends_by(jail->first, jail->first_started, deadline);
}

static bool stop_jails(const struct running_jails *jails, struct problem *problem)
{
    const struct running_jail *end = jails->items + jails->count;
    int64_t deadline = clock_now_ms() + GRACE_MS;
    bool good = true;

    for (const struct running_jail *jail = jails->items; jail < end; jail++) {
        if (!send_signal(jail->pid, jail->started, SIGTERM))
            return problem_set(problem,
                               "cannot signal the jail with PID %d; root needs CAP_KILL for that, "
                               "and no security module in the way",
                               jail->pid);
        /* The caller may have suspended the supervisor with SIGSTOP. */
        send_signal(jail->pid, jail->started, SIGCONT);
    }
    for (const struct running_jail *jail = jails->items; jail < end; jail++) {
        if (!jail_ends_by(jail, deadline)) {
            send_signal(jail->first, jail->first_started, SIGKILL);
            send_signal(jail->pid, jail->started, SIGKILL);
        }
    }
    for (const struct running_jail *jail = jails->items; jail < end; jail++) {
        if (jail_ends_by(jail, deadline + KILL_MS))
            output_line("Stopped %s under %s (PID %d).", jail->names.plugin, jail->names.profile,
                        jail->pid);
        else
            good = problem_set(problem,
                               "the jail with PID %d was killed but has not ended; look for a disk "
                               "or network file system that hangs",
                               jail->pid);
    }
    return good;
}

/* An operand of digits is a PID, unless a plugin has that name. */
static bool find_chosen(struct arena *arena, struct selection selection,
                        struct running_jails *jails, struct problem *problem)
{
    const char *operand = selection.plugin;
    bool is_pid = operand != NULL && operand[strspn(operand, "0123456789")] == '\0' &&
                  !store_has(arena, operand);
    size_t kept = 0;

    if (is_pid)
        selection.plugin = NULL;
    if (!running_find(arena, &selection, jails, problem))
        return false;
    for (size_t index = 0; index < jails->count; index++)
        if (!is_pid || strcmp(arena_format(arena, "%d", jails->items[index].pid), operand) == 0)
            jails->items[kept++] = jails->items[index];
    jails->count = kept;
    return true;
}

static int run_stop(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct selection selection;
    struct running_jails jails;
    bool all = false;

    if (!options_parse_selection(&arena, argc, argv, "all", &all, &selection))
        return COMMAND_MISUSED;
    if (all != selection_is_everything(&selection)) {
        command_fail(
            "say which jails to stop, by a plugin, a PID or flags, or else give --all alone");
        return COMMAND_MISUSED;
    }

    bool good = find_chosen(&arena, selection, &jails, &problem);

    if (good && !all && jails.count == 0)
        good =
            problem_set(&problem, "no such jail is running; 'switchboard ps' shows those that are");
    if (good && jails.count > 0)
        changes_announce();
    good = good && stop_jails(&jails, &problem);
    return output_finish(&arena, good, &problem);
}

COMMAND(run_stop, "stop", "[PLUGIN | PID] " SELECTION_USAGE " | --all",
        "End running jails: SIGTERM first, and SIGKILL after five seconds.");
