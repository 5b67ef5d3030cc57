#include "chatserver-shim/child.h"

#include "chatserver-shim/error.h"
#include "lib/base/clean_start.h"
#include "lib/base/installed.h"
#include "lib/base/problem.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STDIO_STREAMS = 3,
    ALL_STREAMS = VERDICT_DESCRIPTOR + 1,
};

/* The first version of the kernel's struct pidfd_info, which Debian 12's headers lack. */
struct process_information {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t identities[11];
    int32_t wait_status;
};
#define PROCESS_INFORMATION _IOWR(0xff, 11, struct process_information)
#define PROCESS_INFORMATION_EXIT (1U << 3)

void shim_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

/* In a host that has closed its own stdio, a new descriptor may have a number that the child is to
 * get for another stream. */
static bool move_above_streams(int *descriptor)
{
    if (*descriptor >= ALL_STREAMS)
        return true;
    int moved = fcntl(*descriptor, F_DUPFD_CLOEXEC, ALL_STREAMS);
    if (moved < 0)
        return false;
    close(*descriptor);
    *descriptor = moved;
    return true;
}

static bool open_stream(int number, int *ours, int *theirs)
{
    int ends[2];
    if (number == STDIN_FILENO ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                               : pipe2(ends, O_CLOEXEC))
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return move_above_streams(ours) && move_above_streams(theirs) &&
           fcntl(*ours, F_SETFL, O_NONBLOCK) == 0 &&
           (number != STDIN_FILENO || shutdown(*ours, SHUT_RD) == 0);
}

static bool explain_spawn_failure(const char *program, int failure, struct chatshim_error *error)
{
    bool launcher = strcmp(program, LAUNCHER_PATH) == 0;
    const char *cure = "";
    if (launcher && failure == EACCES)
        cure = "; add this user to the group " CALLERS_GROUP " and log in again";
    if (launcher && failure == ENOENT)
        cure = "; install MCP Switchboard";
    bool exhausted = failure == EAGAIN || failure == ENOMEM || failure == EMFILE;
    errno = failure;
    shim_error(error, exhausted ? CHATSHIM_SYSTEM : CHATSHIM_REFUSED, "cannot run %s: %m%s",
               program, cure);
    if (error && !exhausted)
        error->exit_code = launcher            ? EXIT_REFUSED
                           : failure == ENOENT ? EXIT_NO_SUCH_PLUGIN
                                               : EXIT_CANNOT_LOAD;
    return false;
}

static bool open_pidfd(struct shim_child *child, pid_t pid, struct chatshim_error *error)
{
    child->process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (child->process < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT) {
        shim_system_error(error, "watch the plugin's process");
        kill(pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
        return false;
    }
    /* If the host reaps children itself, the PID may already belong to another process. */
    siginfo_t state;
    if (child->process >= 0 &&
        waitid(P_PIDFD, (id_t)child->process, &state, WEXITED | WNOHANG | WNOWAIT) < 0)
        shim_close(&child->process);
    return true;
}

static bool open_streams(struct shim_child *child, int *theirs, int count,
                         struct chatshim_error *error)
{
    *child = SHIM_NO_CHILD;
    int *ours[ALL_STREAMS] = {&child->input, &child->output, &child->errors, &child->verdict};
    for (int number = 0; number < count; number++)
        if (!open_stream(number, ours[number], &theirs[number]))
            return shim_system_error(error, "make the plugin's streams");
    return true;
}

static void close_streams(int *theirs)
{
    for (int number = 0; number < ALL_STREAMS; number++)
        shim_close(&theirs[number]);
}

bool shim_child_start(struct shim_child *child, char *const *command, char *const *environment,
                      struct chatshim_error *error)
{
    int theirs[ALL_STREAMS] = {-1, -1, -1, -1};
    bool wants_verdict = strcmp(command[0], LAUNCHER_PATH) == 0 && command[1] &&
                         strcmp(command[1], VERDICT_FLAG) == 0;
    int count = wants_verdict ? ALL_STREAMS : STDIO_STREAMS;
    pid_t pid = 0;
    bool started = open_streams(child, theirs, count, error);
    if (started) {
        pid = clean_start(&(struct clean_start){
            .command = (const char *const *)command,
            .environment = (const char *const *)(environment ? environment : environ),
            .descriptors = theirs,
            .descriptor_count = count,
        });
        started = pid > 0 || explain_spawn_failure(command[0], errno, error);
    }
    close_streams(theirs);
    if (started && open_pidfd(child, pid, error))
        return true;
    shim_child_release(child);
    return false;
}

bool shim_child_start_by_starter(struct shim_child *child, chatshim_starter *starter, void *context,
                                 struct chatshim_error *error)
{
    int theirs[ALL_STREAMS] = {-1, -1, -1, -1};
    if (open_streams(child, theirs, STDIO_STREAMS, error)) {
        child->is_from_starter = true;
        child->process = starter(theirs, context);
        if (child->process < 0)
            shim_system_error(error, "have the plugin started");
    }
    close_streams(theirs);
    if (child->process >= 0)
        return true;
    shim_child_release(child);
    return false;
}

void shim_child_signal(const struct shim_child *child, int signal_number)
{
    if (child->process >= 0 && child->is_from_starter)
        send(child->process, &(uint8_t){(uint8_t)signal_number}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    else if (child->process >= 0)
        syscall(SYS_pidfd_send_signal, child->process, signal_number, NULL, 0);
}

static int wait_for_exit_code(const struct shim_child *child)
{
    if (child->process < 0)
        return -1;
    uint8_t exit_code;
    if (child->is_from_starter)
        return recv(child->process, &exit_code, 1, MSG_DONTWAIT) == 1 ? exit_code : -1;
    siginfo_t state;
    if (TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)child->process, &state, WEXITED)) == 0)
        return state.si_status + (state.si_code == CLD_EXITED ? 0 : EXIT_SIGNAL_BASE);

    /* The host ignores SIGCHLD or waits for any child. Since Linux 6.15 the pidfd still
     * has the exit code. */
    struct process_information information = {.mask = PROCESS_INFORMATION_EXIT};
    if (ioctl(child->process, PROCESS_INFORMATION, &information) < 0 ||
        !(information.mask & PROCESS_INFORMATION_EXIT))
        return -1;
    int status = information.wait_status;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

struct shim_child_end shim_child_reap(const struct shim_child *child)
{
    struct shim_child_end end = {.exit_code = wait_for_exit_code(child),
                                 .owes_verdict = child->verdict >= 0};
    /* The line was written before the exit, or sent with the exit code, so it is there by now. */
    if (child->is_from_starter)
        recv(child->process, end.verdict_line, sizeof(end.verdict_line) - 1, MSG_DONTWAIT);
    else if (end.owes_verdict)
        (void)!read(child->verdict, end.verdict_line, sizeof(end.verdict_line) - 1);
    return end;
}

void shim_child_release(struct shim_child *child)
{
    shim_close(&child->verdict);
    shim_close(&child->input);
    shim_close(&child->output);
    shim_close(&child->errors);
    shim_close(&child->process);
}
