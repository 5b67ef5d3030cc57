/* Moves the protocol to private descriptors, so that no library or child process can read or
 * corrupt it. */
#include "plugins/sdk/mcp-plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum {
    FIRST_PRIVATE_DESCRIPTOR = STDERR_FILENO + 1
};

static int protocol_output = -1;

/* Runs before the plugin's own constructors, which may print too. */
__attribute__((constructor(101))) static void divert_output(void)
{
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, FIRST_PRIVATE_DESCRIPTOR);
    if (output >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
        protocol_output = output;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
}

static int divert_input(void)
{
    int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, FIRST_PRIVATE_DESCRIPTOR);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0) {
        (void)dup2(nothing, STDIN_FILENO);
        close(nothing);
    }
    return input;
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* Unlike SIG_IGN, a handler is not handed down to the programs that a tool starts. */
static void survive_broken_pipes(void)
{
    struct sigaction action;
    if (sigaction(SIGPIPE, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        (void)signal(SIGPIPE, do_nothing);
}

bool mcp_serve(const struct mcp_server *server)
{
    int input = protocol_output < 0 ? -1 : divert_input();
    if (input < 0) {
        errno = EBADF;
        return false;
    }
    survive_broken_pipes();
    return mcp_serve_on(server, input, protocol_output);
}
