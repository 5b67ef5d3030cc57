/* Starts and times one MCP server, so that the benchmark's Python is never inside a measurement.
 *
 *     driver TOOL ARGUMENTS COMMAND...
 *
 * Each line of stdin is an order with up to three numbers, and gets one line of nanoseconds:
 *
 *     hold N               start N servers, a few at a time, and keep them; the time for all
 *     cycle N              start and end N, one by one; each one's spawn to first reply
 *     trips N              N calls to the newest server, one by one; each one's time
 *     waves N              N times, one call to every server at once; the time for all
 *     churn N THREADS US   start and end N; with US, kill a third within US microseconds; the time
 */
#include "tests/bench/clock.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_SERVERS = 2048,
    MOST_THREADS = 512,
    STARTING_AT_ONCE = 4,
    PATIENCE_SECONDS = 600,
};

#define INITIALIZE                                                                      \
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":"               \
    "{\"protocolVersion\":\"2025-11-25\",\"capabilities\":{},\"clientInfo\":{\"name\":" \
    "\"bench\",\"version\":\"1\"}}}\n"
#define INITIALIZED "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n"

struct server {
    pid_t pid;
    int input;
    int output;
};

struct fleet {
    char **command;
    char *call;
    struct server servers[MOST_SERVERS];
    long count;
};

struct churner {
    pthread_t thread;
    char **command;
    long launches;
    long kill_window_us;
    unsigned seed;
};

static void say(const struct server *server, const char *line)
{
    if (write(server->input, line, strlen(line)) != (ssize_t)strlen(line))
        err(1, "the server takes no input");
}

static void expect(const struct server *server, const char *word)
{
    char reply[16384];
    size_t size = 0;
    do {
        ssize_t count = read(server->output, reply + size, sizeof(reply) - 1 - size);
        if (count <= 0)
            errx(1, "the server did not answer");
        size += (size_t)count;
    } while (reply[size - 1] != '\n');
    reply[size] = '\0';
    if (!strstr(reply, word) || strstr(reply, "\"isError\":true"))
        errx(1, "unexpected reply: %s", reply);
}

static struct server spawn(char **command)
{
    int input[2];
    int output[2];
    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0)
        err(1, "pipe");
    struct server server = {.input = input[1], .output = output[0]};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    int failure = posix_spawn(&server.pid, command[0], &actions, NULL, command, environ);
    if (failure)
        errx(1, "%s: %s", command[0], strerror(failure));
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    return server;
}

static void greet(const struct server *server)
{
    say(server, INITIALIZE);
    expect(server, "\"protocolVersion\"");
}

static void hold(struct fleet *fleet, long count)
{
    long greeted = fleet->count;
    for (long goal = fleet->count + count; greeted < goal; greeted++) {
        while (fleet->count < goal && fleet->count < greeted + STARTING_AT_ONCE)
            fleet->servers[fleet->count++] = spawn(fleet->command);
        greet(&fleet->servers[greeted]);
        say(&fleet->servers[greeted], INITIALIZED);
    }
}

/* The server's input is already closed. Returns its wait status. */
static int reap(const struct server *server)
{
    int status;
    if (waitpid(server->pid, &status, 0) < 0)
        err(1, "waitpid");
    close(server->output);
    return status;
}

static void finish(const struct server *servers, long count)
{
    for (long index = 0; index < count; index++)
        close(servers[index].input);
    for (long index = 0; index < count; index++) {
        int status = reap(&servers[index]);
        if (status != 0)
            errx(1, "a server ended with wait status %#x", (unsigned)status);
    }
}

/* Returns the time from spawn to first reply. */
static long cycle(char **command)
{
    long before = nanoseconds();
    struct server server = spawn(command);
    greet(&server);
    long elapsed = nanoseconds() - before;
    finish(&server, 1);
    return elapsed;
}

static void kill_at_random(struct churner *churner)
{
    struct server server = spawn(churner->command);
    usleep((useconds_t)(rand_r(&churner->seed) % churner->kill_window_us));
    if (kill(server.pid, rand_r(&churner->seed) % 4 ? SIGKILL : SIGTERM) < 0)
        err(1, "kill");
    /* The input stays open for good, so that a jail which survived would stay to be counted. */
    reap(&server);
}

static void *churn_alone(void *argument)
{
    struct churner *churner = argument;
    for (long index = 0; index < churner->launches; index++) {
        if (churner->kill_window_us && index % 3 == 0)
            kill_at_random(churner);
        else
            cycle(churner->command);
    }
    return NULL;
}

static void churn(char **command, long launches, long threads, long kill_window_us)
{
    struct churner churners[MOST_THREADS];
    for (long index = 0; index < threads; index++) {
        churners[index] = (struct churner){.command = command,
                                           .launches = (launches + index) / threads,
                                           .kill_window_us = kill_window_us,
                                           .seed = (unsigned)index + 1};
        if (pthread_create(&churners[index].thread, NULL, churn_alone, &churners[index]) != 0)
            errx(1, "cannot start a thread");
    }
    for (long index = 0; index < threads; index++)
        pthread_join(churners[index].thread, NULL);
}

static long call_all(const struct server *servers, long count, const char *call)
{
    long before = nanoseconds();
    for (long index = 0; index < count; index++)
        say(&servers[index], call);
    for (long index = 0; index < count; index++)
        expect(&servers[index], "\"content\"");
    return nanoseconds() - before;
}

static void obey(struct fleet *fleet, const char *order, const long *numbers)
{
    long count = numbers[0];
    long before = nanoseconds();
    if (strcmp(order, "hold") == 0 && fleet->count + count <= MOST_SERVERS) {
        hold(fleet, count);
        printf("%ld", nanoseconds() - before);
    } else if (strcmp(order, "cycle") == 0) {
        while (count--)
            printf("%ld ", cycle(fleet->command));
    } else if (strcmp(order, "trips") == 0 && fleet->count > 0) {
        while (count--)
            printf("%ld ", call_all(&fleet->servers[fleet->count - 1], 1, fleet->call));
    } else if (strcmp(order, "waves") == 0) {
        while (count--)
            call_all(fleet->servers, fleet->count, fleet->call);
        printf("%ld", nanoseconds() - before);
    } else if (strcmp(order, "churn") == 0 && numbers[1] > 0 && numbers[1] <= MOST_THREADS) {
        churn(fleet->command, count, numbers[1], numbers[2]);
        printf("%ld", nanoseconds() - before);
    } else {
        errx(2, "cannot obey: %s %ld", order, count);
    }
}

int main(int argc, char **argv)
{
    static struct fleet fleet;
    if (argc < 4)
        errx(2, "usage: driver TOOL ARGUMENTS COMMAND...");
    fleet.command = argv + 3;
    if (asprintf(&fleet.call,
                 "{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/call\","
                 "\"params\":{\"name\":\"%s\",\"arguments\":%s}}\n",
                 argv[1], argv[2]) < 0)
        err(1, "asprintf");
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    for (char line[100]; fgets(line, sizeof(line), stdin);) {
        char *rest = line;
        const char *order = strsep(&rest, " \n");
        long numbers[3] = {0};
        for (size_t index = 0; index < 3 && rest; index++)
            numbers[index] = strtol(rest, &rest, 10);
        alarm(PATIENCE_SECONDS);
        obey(&fleet, order, numbers);
        alarm(0);
        putchar('\n');
        fflush(stdout);
    }
    finish(fleet.servers, fleet.count);
    return 0;
}
