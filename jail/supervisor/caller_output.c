#include "jail/supervisor/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    WRITE_TIMEOUT_MS = 500
};

static void interrupt(int number)
{
    (void)number;
}

/* Makes a write that blocks fail with EINTR after that time. A timeout of 0 ends this. */
static void set_write_timeout(int timeout_ms)
{
    const struct timeval timeout = {.tv_usec = timeout_ms * 1000L};

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){timeout, timeout}, NULL);
}

/* The plugin shares stderr, and can fill it or change O_NONBLOCK between a poll and the write. So
 * only a timer can bound the wait. */
static bool write_within(int timeout_ms, const char *prefix, const char *text)
{
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};

    set_write_timeout(timeout_ms);

    bool is_written = escape_write_line(STDERR_FILENO, prefix, text);

    if (!is_written && errno == EAGAIN && poll(&output, 1, timeout_ms) == 1)
        is_written = escape_write_line(STDERR_FILENO, prefix, text);
    set_write_timeout(0);
    return is_written;
}

bool caller_tell(const struct handoff *handoff, const char *text)
{
    /* Signals and time limits are not handled during a write. So after one write has timed out,
     * later ones hardly wait. */
    static int timeout_ms = WRITE_TIMEOUT_MS;
    char prefix[AUDIT_PREFIX_SIZE];

    audit_prefix(&handoff->subject.request, prefix);
    if (write_within(timeout_ms, prefix, text))
        return true;
    timeout_ms = 1;
    return false;
}

bool caller_check_verdict_descriptor(const struct handoff *handoff, struct problem *problem)
{
    int descriptor = handoff->slots[SLOT_VERDICT];
    struct stat verdict;
    struct stat shared;

    if (!handoff->subject.request.wants_verdict)
        return true;
    if (fstat(descriptor, &verdict) != 0 || (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return problem_set(problem, VERDICT_FLAG " needs descriptor 3 open to write; add '3>FILE'");
    /* No program reads a verdict back from a terminal or /dev/null. */
    for (int i = STDIN_FILENO; i <= STDERR_FILENO && !S_ISCHR(verdict.st_mode); i++)
        if (fstat(i, &shared) == 0 && shared.st_dev == verdict.st_dev &&
            shared.st_ino == verdict.st_ino)
            return problem_set(
                problem,
                "descriptor 3 is the same file as descriptor %d, so the plugin could "
                "write the verdict; give " VERDICT_FLAG " a pipe of its own",
                i);
    return true;
}

void caller_send_verdict(const struct handoff *handoff, const struct verdict *verdict)
{
    char line[VERDICT_LINE_SIZE];

    if (handoff->slots[SLOT_VERDICT] < 0)
        return;
    set_write_timeout(WRITE_TIMEOUT_MS);
    (void)!write(handoff->slots[SLOT_VERDICT], line, verdict_format(verdict, line));
    set_write_timeout(0);
}
