#include "admin/admin_launch/admin_launch.h"
#include "lib/os/process.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <unistd.h>

static void interrupt(int signal_number)
{
    (void)signal_number;
}

static void copy_size(int inner)
{
    struct winsize size;

    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(inner, TIOCSWINSZ, &size);
}

bool admin_launch_in_terminal(const struct list *command, int *code, struct problem *problem)
{
    const struct process process = {.argv = command->items, .leaves_terminal = true};
    struct termios usual;
    int ours;
    int theirs;

    if (tcgetattr(STDIN_FILENO, &usual) != 0 || openpty(&ours, &theirs, NULL, &usual, NULL) != 0)
        return problem_set(problem, "cannot open a terminal for the jail: %m");
    copy_size(ours);

    pid_t child = process_start(&process, (const int[]){theirs, theirs, theirs}, problem);
    struct termios raw = usual;

    close(theirs);
    if (child < 0)
        return false;
    cfmakeraw(&raw);
    signal(SIGWINCH, interrupt);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    admin_launch_copy(STDIN_FILENO, STDOUT_FILENO, ours, copy_size);
    /* A jail can make the terminal send input, by a query's escape sequence. TCSAFLUSH discards
     * that input before root's shell reads it. */
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    close(ours);
    return process_wait(&process, child, code, problem);
}
