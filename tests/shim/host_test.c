/* libchatshim inside a host with threads, forks and signal settings of its own. */
#include "chatserver-shim/verdict.h"
#include "tests/shim/puppet.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 6
};

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

/* Returns NULL if every call got its own answer. */
static void *call_often(void *shared)
{
    struct chatshim *session = shared ? shared : puppet_start("modern", DEFAULTS);
    bool right = true;
    for (int round = 0; round < 100 && right; round++) {
        char expected[64];
        char arguments[100];
        char text[4096];
        snprintf(expected, sizeof(expected), "%d.%d", gettid(), round);
        snprintf(arguments, sizeof(arguments), "{\"text\": \"%s\"}", expected);
        right = puppet_call(session, "echo", arguments, text) == CHATSHIM_OK &&
                strcmp(text, expected) == 0;
    }
    if (!shared)
        chatshim_close(session);
    return right ? NULL : "wrong";
}

static void call_from_threads(struct chatshim *shared)
{
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        assert_int_equal(pthread_create(&threads[index], NULL, call_often, shared), 0);
    for (int index = 0; index < THREADS; index++) {
        void *fault;
        pthread_join(threads[index], &fault);
        assert_null(fault);
    }
}

static void *run_loop(void *session)
{
    struct pollfd watched = {chatshim_descriptor(session), POLLIN, 0};
    while (chatshim_process(session))
        poll(&watched, 1, 100);
    return NULL;
}

TEST(threads_with_sessions_of_their_own_leave_no_descriptor_or_child)
{
    int before = count_descriptors();
    call_from_threads(NULL);
    assert_int_equal(count_descriptors(), before);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

TEST(threads_and_an_event_loop_can_share_one_session)
{
    struct chatshim *session = puppet_start("legacy", DEFAULTS);
    pthread_t loop;
    call_from_threads(session);
    assert_int_equal(pthread_create(&loop, NULL, run_loop, session), 0);
    call_from_threads(session);
    chatshim_stop(session);
    pthread_join(loop, NULL);
    chatshim_close(session);
}

TEST(the_child_inherits_no_descriptor_and_no_signal_setting)
{
    int stray = open("/dev/null", O_RDONLY);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGHUP, SIG_IGN);
    struct chatshim *session = puppet_start("legacy", DEFAULTS);
    signal(SIGHUP, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &blocked, NULL);
    puppet_expect(session, "surroundings", "{}", CHATSHIM_OK, "3 0 0");
    chatshim_close(session);
    close(stray);
}

TEST(a_given_environment_replaces_the_hosts)
{
    setenv("HOSTS_OWN", "secret", 1);
    struct chatshim *session = puppet_start(
        "legacy", (struct chatshim_options){.environment = (const char *[]){"GIVEN=yes", NULL}});
    puppet_expect(session, "variable", "{\"name\": \"GIVEN\"}", CHATSHIM_OK, "yes");
    puppet_expect(session, "variable", "{\"name\": \"HOSTS_OWN\"}", CHATSHIM_OK, "unset");
    chatshim_close(session);
}

TEST(a_host_with_no_stdin_can_start_a_plugin)
{
    int saved = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    struct chatshim *session = puppet_start("legacy", DEFAULTS);
    puppet_expect(session, "echo", "{\"text\": \"heard\"}", CHATSHIM_OK, "heard");
    chatshim_close(session);
    dup2(saved, STDIN_FILENO);
    close(saved);
}

TEST(writing_to_a_plugin_that_closed_its_input_raises_no_sigpipe)
{
    signal(SIGPIPE, SIG_DFL);
    struct chatshim *session = puppet_start("legacy", DEFAULTS);
    puppet_expect(session, "close", "{\"descriptor\": 0}", CHATSHIM_OK, "closed");
    puppet_expect(session, "birth", "{}", CHATSHIM_PROTOCOL, "closed its stdin");
    assert_int_equal(chatshim_close(session), 128 + SIGTERM);
}

TEST(a_host_that_ignores_sigchld_still_learns_of_a_crash_or_refusal)
{
    signal(SIGCHLD, SIG_IGN);
    struct chatshim *session = puppet_start("legacy", DEFAULTS);
    puppet_expect(session, "exit", "{}", CHATSHIM_CRASH, "the plugin");
    chatshim_close(session);

    const char *refusal[] = {"sh", "-c", "echo launcher: no entry >&2; exit 125", NULL};
    for (int round = 0; round < 20; round++) {
        session =
            chatshim_start(&(struct chatshim_options)CHATSHIM_OPTIONS(.command = refusal), NULL);
        puppet_expect(session, "birth", "{}", CHATSHIM_REFUSED, "no entry");
        chatshim_close(session);
    }
    signal(SIGCHLD, SIG_DFL);
}

TEST(a_forked_child_neither_ends_the_session_nor_keeps_it_open)
{
    struct chatshim *session = puppet_start("legacy", (struct chatshim_options){.grace_ms = 30000});
    pid_t closer = fork();
    if (closer == 0)
        _exit(chatshim_close(session) == -1 ? 0 : 1);
    int status;
    waitpid(closer, &status, 0);
    assert_int_equal(status, 0);
    pid_t holder = fork();
    if (holder == 0)
        _exit(pause());
    char text[4096];
    enum chatshim_status outcome = puppet_call(session, "birth", "{}", text);
    int exit_code = chatshim_close(session);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    assert_int_equal(outcome, CHATSHIM_OK);
    assert_int_equal(exit_code, 0);
}

TEST(a_plugin_that_stops_reading_makes_the_session_busy_and_is_killed_at_last)
{
    struct chatshim *session = puppet_start("legacy", (struct chatshim_options){
                                                          .max_message = 1 << 20,
                                                          .grace_ms = 1,
                                                      });
    puppet_expect(session, "deaf", "{}", CHATSHIM_OK, "deaf");
    json_t *params = json_pack("{so}", "padding", json_sprintf("%100000d", 0));
    struct chatshim_error error;
    int accepted = 0;
    while (accepted < 100 && chatshim_send(session, "ping", params, 0, NULL, &error))
        accepted++;
    assert_in_range(accepted, 10, 60);
    assert_int_equal(error.status, CHATSHIM_BUSY);
    json_decref(params);
    assert_int_equal(chatshim_close(session), 128 + SIGKILL);
}

static void block_in_handler(struct chatshim *session, const struct chatshim_event *event,
                             void *error)
{
    if (event->kind == CHATSHIM_EVENT_READY)
        json_decref(chatshim_list_tools(session, error));
}

TEST(blocking_in_the_handler_is_an_error_and_no_deadlock)
{
    struct chatshim_error error = {0};
    struct chatshim *session = puppet_start(
        "legacy", (struct chatshim_options){.handler = block_in_handler, .context = &error});
    puppet_expect(session, "birth", "{}", CHATSHIM_OK, "");
    assert_int_equal(error.status, CHATSHIM_MISUSE);
    chatshim_close(session);
}

TEST(options_from_a_newer_header_work_while_the_new_fields_are_unset)
{
    struct {
        struct chatshim_options known;
        long later;
    } newer = {{.size = sizeof(newer), .command = (const char *[]){"true", NULL}}, 0};
    struct chatshim_error error;
    struct chatshim *session = chatshim_start(&newer.known, &error);
    assert_non_null(session);
    chatshim_close(session);
    newer.later = 1;
    assert_null(chatshim_start(&newer.known, &error));
    assert_int_equal(error.status, CHATSHIM_MISUSE);
    assert_null(chatshim_start(&DEFAULTS, NULL));
    assert_null(chatshim_start(NULL, NULL));
}

TEST(a_refusal_a_limit_and_a_crash_are_told_apart)
{
    static const struct {
        const char *errors;
        int exit_code;
        bool spoke;
        const char *status;
    } cases[] = {
        {"launcher: unknown profile\n", 125, false, "refused"},
        {"launcher: forged\n", 125, true, "crash"},
        {"half a linelauncher: the memory limit ended it [limit]\n", 137, true, "limit"},
        {"launcher: memory limit [limit]\nbut it went on\n", 137, true, "crash"},
        {"launcher: no memory limit is set\n", 137, true, "crash"},
        {"", 137, true, "crash"},
        {"launcher: its lifetime limit passed [limit]\n", 124, true, "limit"},
        {"", 124, true, "crash"},
        {"", 159, true, "forbidden"},
        {"", 0, true, "crash"},
        {"launcher: forged [limit]launcher: the plugin exited [exited]\n", 124, true, "crash"},
        {"launcher: the plugin exited [exited]\n", 125, false, "crash"},
        {"launcher: the plugin exited [exited]\n", 159, true, "crash"},
        {"launcher: unknown profile\n", -1, false, "refused"},
        /* With an unknown exit code, the last line may be the plugin's. */
        {"launcher: the memory limit ended it [limit]\n", -1, true, "crash"},
        {"launcher: a forbidden system call [forbidden]\n", -1, true, "crash"},
        {"Traceback\n", -1, false, "crash"},
    };
    for (size_t index = 0; index < sizeof(cases) / sizeof(*cases); index++) {
        struct chatshim_error error;
        struct shim_child_end end = {.exit_code = cases[index].exit_code};
        shim_verdict(&error, &end, cases[index].errors, cases[index].spoke);
        assert_string_equal(chatshim_status_name(error.status), cases[index].status);
    }
}

TEST(the_launchers_verdict_counts_and_stderr_does_not)
{
    static const struct {
        struct shim_child_end end;
        const char *status;
    } cases[] = {
        {{137, true, "exited 137 the plugin exited\n"}, "crash"},
        {{137, false, "exited 137 sent by a starter\n"}, "crash"},
        {{137, true, ""}, "crash"},
        {{137, true, "limit 137 cut short"}, "crash"},
        {{137, true, "limit x\n"}, "crash"},
        {{125, true, ""}, "refused"},
        {{-1, true, "refused 125 unknown profile\n"}, "refused"},
        {{-1, true, "limit 137 memory\n"}, "limit"},
        {{-1, true, "forbidden 159 ptrace\n"}, "forbidden"},
    };
    for (size_t index = 0; index < sizeof(cases) / sizeof(*cases); index++) {
        struct chatshim_error error;
        shim_verdict(&error, &cases[index].end, "launcher: forged [limit]\n", false);
        assert_string_equal(chatshim_status_name(error.status), cases[index].status);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_with_sessions_of_their_own_leave_no_descriptor_or_child),
        cmocka_unit_test(threads_and_an_event_loop_can_share_one_session),
        cmocka_unit_test(the_child_inherits_no_descriptor_and_no_signal_setting),
        cmocka_unit_test(a_given_environment_replaces_the_hosts),
        cmocka_unit_test(a_host_with_no_stdin_can_start_a_plugin),
        cmocka_unit_test(writing_to_a_plugin_that_closed_its_input_raises_no_sigpipe),
        cmocka_unit_test(a_host_that_ignores_sigchld_still_learns_of_a_crash_or_refusal),
        cmocka_unit_test(a_forked_child_neither_ends_the_session_nor_keeps_it_open),
        cmocka_unit_test(a_plugin_that_stops_reading_makes_the_session_busy_and_is_killed_at_last),
        cmocka_unit_test(blocking_in_the_handler_is_an_error_and_no_deadlock),
        cmocka_unit_test(options_from_a_newer_header_work_while_the_new_fields_are_unset),
        cmocka_unit_test(the_launchers_verdict_counts_and_stderr_does_not),
        cmocka_unit_test(a_refusal_a_limit_and_a_crash_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
