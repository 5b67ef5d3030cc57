#include "os/process.h"

#include "os/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STREAM_COUNT = 3,
    QUOTED_ERRORS = 1200,
};

static bool become(const struct account *account)
{
    return setgroups(0, NULL) == 0 && setresgid(account->gid, account->gid, account->gid) == 0 &&
           setresuid(account->uid, account->uid, account->uid) == 0;
}

/* Returns only on failure, with errno set. */
static void execute(const struct process *process, const int streams[STREAM_COUNT], pid_t parent)
{
    sigset_t none;

    for (int number = 0; number < STREAM_COUNT; number++)
        if (streams[number] >= 0 && dup2(streams[number], number) < 0)
            return;
    if (process->output == PROCESS_TO_STDERR && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return;
    if (process->directory != NULL && chdir(process->directory) != 0)
        return;
    if (process->account != NULL && !become(process->account))
        return;
    /* After the change of user, which would clear it. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return;
    sigemptyset(&none);
    if (sigprocmask(SIG_SETMASK, &none, NULL) != 0 ||
        close_range(STREAM_COUNT, ~0U, CLOSE_RANGE_CLOEXEC) != 0)
        return;
    execvpe(process->argv[0], (char *const *)process->argv,
            process->environment != NULL ? (char *const *)process->environment : environ);
}

/* Returns the child once it has executed the program, or -1 with errno set. */
static pid_t start(const struct process *process, const int streams[STREAM_COUNT])
{
    pid_t parent = getpid();
    int report[2];

    if (pipe2(report, O_CLOEXEC) != 0)
        return -1;
    fflush(stdout);
    /* An inherited SIG_IGN would throw the exit code away. */
    signal(SIGCHLD, SIG_DFL);

    pid_t child = fork();
    int error = errno;

    if (child == 0) {
        execute(process, streams, parent);
        error = errno;
        _exit(write(report[1], &error, sizeof error) < 0 ? EXIT_REFUSED : EXIT_CANNOT_LOAD);
    }
    close(report[1]);
    if (child > 0 && TEMP_FAILURE_RETRY(read(report[0], &error, sizeof error)) > 0) {
        waitpid(child, NULL, 0);
        child = -1;
    }
    close(report[0]);
    errno = error;
    return child;
}

static bool ends_within(pid_t child, unsigned seconds)
{
    struct pollfd end = {.fd = pidfd_open(child, 0), .events = POLLIN};
    bool ended = end.fd >= 0 && TEMP_FAILURE_RETRY(poll(&end, 1, (int)seconds * 1000)) > 0;

    file_close(end.fd);
    return ended;
}

static bool finish(const struct process *process, pid_t child, int *code, struct problem *problem)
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

static const char *captured(struct arena *arena, int descriptor)
{
    off_t end = descriptor < 0 ? 0 : lseek(descriptor, 0, SEEK_END);
    off_t size = end < PROCESS_CAPTURE_LIMIT ? end : PROCESS_CAPTURE_LIMIT;

    if (size <= 0)
        return "";

    char *text = arena_allocate(arena, (size_t)size + 1);

    return pread(descriptor, text, (size_t)size, end - size) < 0 ? "" : text;
}

bool process_run(struct arena *arena, const struct process *process, struct process_result *result,
                 struct problem *problem)
{
    const bool wanted[STREAM_COUNT] = {true, process->output == PROCESS_CAPTURE,
                                       process->errors == PROCESS_CAPTURE};
    int streams[STREAM_COUNT] = {-1, -1, -1};
    bool good = true;

    *result = (struct process_result){.code = EXIT_CANNOT_LOAD};
    for (int number = 0; good && number < STREAM_COUNT; number++) {
        if (!wanted[number])
            continue;
        streams[number] = file_in_memory(number == 0 && process->input ? process->input : "");
        good = streams[number] >= 0;
    }

    pid_t child = good ? start(process, streams) : -1;

    if (child >= 0)
        good = finish(process, child, &result->code, problem);
    else
        good = problem_set(problem, "cannot run %s: %m%s", process->argv[0],
                           errno == ENOENT ? "; install it, or add its folder to PATH" : "");
    result->output = captured(arena, streams[STDOUT_FILENO]);
    result->errors = captured(arena, streams[STDERR_FILENO]);
    for (int number = 0; number < STREAM_COUNT; number++)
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
