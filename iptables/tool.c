#include "iptables/tool.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STREAMS = 3
};

static char *read_whole(struct arena *arena, int descriptor)
{
    off_t size = lseek(descriptor, 0, SEEK_END);
    char *text = arena_allocate(arena, size > 0 ? (size_t)size + 1 : 1);

    if (size > 0 && pread(descriptor, text, (size_t)size, 0) < 0)
        *text = '\0';
    return text;
}

/* Files in memory, unlike pipes, never make either side wait for the other. */
static bool open_streams(int streams[STREAMS], const char *input)
{
    for (int i = 0; i < STREAMS; i++)
        if ((streams[i] = memfd_create("stream", MFD_CLOEXEC)) < 0)
            return false;
    return pwrite(streams[STDIN_FILENO], input, strlen(input), 0) == (ssize_t)strlen(input);
}

static bool spawn_and_wait(const char *const *command, const int streams[STREAMS], int *status)
{
    char *const environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;

    errno = posix_spawn_file_actions_init(&actions);
    if (errno != 0)
        return false;

    int error = 0;

    for (int i = 0; i < STREAMS && error == 0; i++)
        error = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (error == 0)
        error = posix_spawn(&child, command[0], &actions, NULL, (char **)command, environment);
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    return error == 0 && TEMP_FAILURE_RETRY(waitpid(child, status, 0)) == child;
}

static const char *as_one_line(char *text)
{
    for (char *end = strchr(text, '\n'); end != NULL; end = strchr(end + 1, '\n'))
        *end = end[1] == '\0' ? '\0' : ' ';
    return text;
}

bool tool_run(struct arena *arena, const char *const *command, const char *input,
              struct list *lines, struct problem *problem)
{
    int streams[STREAMS] = {-1, -1, -1};
    int status = 0;
    bool is_done = open_streams(streams, input) && spawn_and_wait(command, streams, &status);

    if (!is_done) {
        problem_set(problem, "cannot run %s: %m", command[0]);
    } else if (status != 0) {
        is_done = problem_set(problem, "%s failed: %.1000s", command[0],
                              as_one_line(read_whole(arena, streams[STDERR_FILENO])));
    } else if (lines != NULL) {
        *lines = (struct list){0};
        for (char *rest = read_whole(arena, streams[STDOUT_FILENO]); rest != NULL;)
            list_append(arena, lines, strsep(&rest, "\n"));
    }
    for (int i = 0; i < STREAMS; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return is_done;
}
