#include "lib/wire/status.h"
#include "tests/base/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

/* The exit code of a process that sends one line there. Like a pid 1, it ignores SIGPIPE. */
static int outcome_of_sending_to(int channel)
{
    int status = -1;
    pid_t child = fork();

    if (child == 0) {
        signal(SIGPIPE, SIG_IGN);
        dup2(channel, STDERR_FILENO);
        status_send(STATUS_LIFETIME, 1, "");
        _exit(0);
    }
    waitpid(child, &status, 0);
    close(channel);
    return WEXITSTATUS(status);
}

static void a_line_that_is_lost_ends_the_launch(void **state)
{
    (void)state;
    assert_int_equal(outcome_of_sending_to(open("/dev/full", O_WRONLY)), EXIT_REFUSED);
}

static void the_proxys_loader_lives_on_when_no_one_listens_any_more(void **state)
{
    int channel[2];

    (void)state;
    assert_int_equal(pipe(channel), 0);
    close(channel[0]);
    assert_int_equal(outcome_of_sending_to(channel[1]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_that_is_lost_ends_the_launch),
        cmocka_unit_test(the_proxys_loader_lives_on_when_no_one_listens_any_more),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
