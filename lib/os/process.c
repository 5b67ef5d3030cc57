#include "lib/os/process.h"

#include "lib/os/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    QUOTED_ERRORS = 1200
};

const char *const process_system_environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};

static bool cannot_run(const struct process *process, struct problem *problem)
{
    bool is_not_on_path = errno == ENOENT && strchr(process->argv[0], '/') == NULL;

    return problem_set(problem, "cannot run %s: %m%s", process->argv[0],
                       is_not_on_path ? "; install it, or add its folder to PATH" : "");
}

/* This function and the next three run in the child.
 *
 * The kernel lets an unprivileged user mount a new /proc only if an unmasked one is visible, and
 * containers mask parts of theirs. So root mounts a fresh one first. A failure is ignored: the
 * program may not need it, and otherwise reports the cause. */
static void unmask_proc(void)
{
    if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) == 0)
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

static bool set_up_streams_and_folder(const struct process *process,
                                      const int streams[PROCESS_STREAM_COUNT])
{
    for (int number = 0; number < PROCESS_STREAM_COUNT; number++)
        if (streams[number] >= 0 && dup2(streams[number], number) < 0)
            return false;
    if (process->output == PROCESS_TO_STDERR && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return false;
    if (process->leaves_terminal && setsid() < 0)
        return false;
    return process->directory == NULL || chdir(process->directory) == 0;
}

/* Returns only on failure, with errno set. */
static void execute(const struct process *process, pid_t parent)
{
    sigset_t none;

    /* Changing the UID clears the parent-death signal, so it is set afterwards. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return;
    sigemptyset(&none);
    if (sigprocmask(SIG_SETMASK, &none, NULL) != 0 ||
        close_range(PROCESS_STREAM_COUNT, ~0U, CLOSE_RANGE_CLOEXEC) != 0)
        return;
    execvpe(process->argv[0], (char *const *)process->argv,
            process->environment != NULL ? (char *const *)process->environment : environ);
}

/* Returns only on failure. */
static bool run_child(const struct process *process, const int streams[PROCESS_STREAM_COUNT],
                      pid_t parent, struct problem *problem)
{
    if (!set_up_streams_and_folder(process, streams))
        return cannot_run(process, problem);
    if (process->makes_jail)
        unmask_proc();
    if (process->account != NULL && !identity_become(process->account, problem))
        return false;
    execute(process, parent);
    return cannot_run(process, problem);
}

pid_t process_start(const struct process *process, const int streams[PROCESS_STREAM_COUNT],
                    struct problem *problem)
{
    pid_t parent = getpid();
    int failure[2]; /* carries the child's problem, or closes when the program starts */

    if (pipe2(failure, O_CLOEXEC) != 0) {
        cannot_run(process, problem);
        return -1;
    }
    fflush(stdout);
    /* An inherited SIG_IGN would throw the exit code away. */
    signal(SIGCHLD, SIG_DFL);

    pid_t child = fork();

    if (child < 0)
        cannot_run(process, problem);
    if (child == 0) {
        run_child(process, streams, parent, problem);
        _exit(write(failure[1], problem, sizeof *problem) < 0 ? EXIT_REFUSED : EXIT_CANNOT_LOAD);
    }
    close(failure[1]);
    if (child > 0 && TEMP_FAILURE_RETRY(read(failure[0], problem, sizeof *problem)) > 0) {
        waitpid(child, NULL, 0);
        child = -1;
    }
    close(failure[0]);
    return child;
}

static bool ends_within(pid_t child, unsigned seconds)
{
    struct pollfd end = {.fd = pidfd_open(child, 0), .events = POLLIN};
    bool ended = end.fd >= 0 && TEMP_FAILURE_RETRY(poll(&end, 1, (int)seconds * 1000)) > 0;

    file_close(end.fd);
    return ended;
}

bool process_wait(const struct process *process, pid_t child, int *code, struct problem *problem)
{
    bool in_time = process->timeout_seconds == 0 || ends_within(child, process->timeout_seconds);
    int status;

    if (!in_time)
        kill(child, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return problem_set(problem, "lost track of %s: %m", process->argv[0]);
    *code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
    errno = ETIMEDOUT;
    return in_time || problem_set(problem, "%s was stopped after %u seconds", process->argv[0],
                                  process->timeout_seconds);
}

static const char *captured(struct arena *arena, int descriptor, enum process_stream stream)
{
    off_t end = descriptor < 0 ? 0 : lseek(descriptor, 0, SEEK_END);
    off_t size =
        stream == PROCESS_CAPTURE_ALL || end < PROCESS_CAPTURE_LIMIT ? end : PROCESS_CAPTURE_LIMIT;

    if (size <= 0)
        return "";

    char *text = arena_allocate(arena, (size_t)size + 1);

    return pread(descriptor, text, (size_t)size, end - size) < 0 ? "" : text;
}

static bool open_capture(enum process_stream stream, int *descriptor)
{
    if (stream != PROCESS_CAPTURE && stream != PROCESS_CAPTURE_ALL)
        return true;
    *descriptor = file_in_memory("");
    return *descriptor >= 0;
}

/* The streams are memfds, not pipes, so neither process ever blocks on the other. */
static bool open_streams(const struct process *process, int streams[PROCESS_STREAM_COUNT])
{
    streams[STDIN_FILENO] = file_in_memory(process->input != NULL ? process->input : "");
    return streams[STDIN_FILENO] >= 0 && open_capture(process->output, &streams[STDOUT_FILENO]) &&
           open_capture(process->errors, &streams[STDERR_FILENO]);
}

bool process_run(struct arena *arena, const struct process *process, struct process_result *result,
                 struct problem *problem)
{
    int streams[PROCESS_STREAM_COUNT] = {-1, -1, -1};
    pid_t child = -1;

    *result = (struct process_result){.code = EXIT_CANNOT_LOAD};
    if (open_streams(process, streams))
        child = process_start(process, streams, problem);
    else
        cannot_run(process, problem);

    bool good = child >= 0 && process_wait(process, child, &result->code, problem);

    result->output = captured(arena, streams[STDOUT_FILENO], process->output);
    result->errors = captured(arena, streams[STDERR_FILENO], process->errors);
    for (int number = 0; number < PROCESS_STREAM_COUNT; number++)
        file_close(streams[number]);
    return good;
}

bool process_check(struct arena *arena, const struct process *process,
                   struct process_result *result, struct problem *problem)
{
    struct process_result unwanted;

    if (result == NULL)
        result = &unwanted;
    if (!process_run(arena, process, result, problem))
        return false;
    if (result->code == 0)
        return true;

    size_t end = strlen(result->errors);

    while (end > 0 && isspace((unsigned char)result->errors[end - 1]))
        end--;

    size_t length = end < QUOTED_ERRORS ? end : QUOTED_ERRORS;

    errno = 0;
    return problem_set(problem, "%s failed with exit code %d%s%.*s", process->argv[0], result->code,
                       length > 0 ? ": " : "", (int)length, result->errors + end - length);
}

bool process_act_as(uid_t uid, gid_t gid)
{
    return setgroups(0, NULL) == 0 && setegid(gid) == 0 && seteuid(uid) == 0;
}

void process_act_as_root(void)
{
    if (seteuid(0) != 0 || setegid(0) != 0)
        abort();
}
