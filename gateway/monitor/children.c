/* Starts launchers and fetchers for the server. The policy, which is read here anew, says whether
 * and how: the server only names the client, the plugin and the instance. */
#include "gateway/monitor/monitor.h"
#include "lib/base/clean_start.h"
#include "lib/base/escape.h"
#include "lib/base/installed.h"
#include "lib/base/strings.h"
#include "lib/policy/client.h"
#include "lib/policy/variables.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define FETCHER_PATH LIBEXEC_ROOT "/gateway-fetcher"

/* Its PID is its own until it is reaped, and then it leaves the list. */
struct child {
    LIST_ENTRY(child) link;
    pid_t pid;
    int control; /* -1 once the server has closed its end */
};

static LIST_HEAD(, child) children;

pid_t children_spawn(const char *const *command, const char *const *environment,
                     const int *descriptors, int count)
{
    /* In a session of its own, a child is not ended by the Ctrl-C that begins the drain. */
    return clean_start(
        &(struct clean_start){command, environment, descriptors, count, .has_own_session = true});
}

static pid_t run(const char *const *command, const char *const *environment, const int *descriptors,
                 struct problem *problem)
{
    pid_t pid = children_spawn(command, environment, descriptors, START_CONTROL);

    if (pid < 0)
        problem_set(problem, "cannot run %s: %m; run 'switchboard doctor'", command[0]);
    return pid;
}

/* Only the variables that both the client's file and the manifest name. */
static const char *const *choose_environment(struct arena *arena, const struct errand *errand,
                                             const struct client *client,
                                             const struct manifest *manifest)
{
    struct list offered = string_split(arena, errand->variables, "\n");
    struct list chosen = WORDS(arena, "PATH=/usr/bin:/bin");

    for (size_t i = 0; i < client->variable_count; i++) {
        const char *name = client->variables[i].name;
        const char *value = variables_get(&offered, name);

        if (value != NULL && list_contains(&manifest->pass_env, name))
            variables_set(arena, &chosen, name, value);
    }
    return chosen.items;
}

static pid_t start_jail(struct arena *arena, const struct errand *errand,
                        const struct client *client, const int *descriptors,
                        struct problem *problem)
{
    const struct client_plugin *plugin = client_find_plugin(client, errand->plugin);
    struct manifest manifest;

    if (plugin == NULL) {
        problem_set(problem, "the client '%s' may not use '%s'", client->name, errand->plugin);
        return -1;
    }
    if (!manifest_load(arena, plugin->name, &manifest, problem))
        return -1;

    const char *profile = client_choose_profile(arena, plugin, &manifest, problem);

    if (profile == NULL)
        return -1;
    return run(STRINGS(LAUNCHER_PATH, arena_format(arena, "--profile=%s", profile),
                       arena_format(arena, "--plugin=%s", plugin->name),
                       arena_format(arena, "--instance=%s", errand->instance)),
               choose_environment(arena, errand, client, &manifest), descriptors, problem);
}

static pid_t start(struct arena *arena, const struct errand *errand, const int *descriptors,
                   struct problem *problem)
{
    struct client client;

    problem_set(problem, "the monitor starts no such program");
    if (descriptors[START_CONTROL] < 0 || !name_is_valid(errand->client) ||
        !client_load(arena, errand->client, &client, problem))
        return -1;
    if (errand->kind == ERRAND_START_JAIL)
        return start_jail(arena, errand, &client, descriptors, problem);
    /* The environment may name the site's proxy. */
    if (errand->kind == ERRAND_START_FETCHER && client.keys_url != NULL)
        return run(STRINGS(FETCHER_PATH, client.keys_url), (const char *const *)environ,
                   descriptors, problem);
    return -1;
}

static void send_exit_code(int control, int exit_code)
{
    send(control, &(uint8_t){(uint8_t)exit_code}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void close_control(int poller, struct child *child)
{
    if (child->control < 0)
        return;
    epoll_ctl(poller, EPOLL_CTL_DEL, child->control, NULL);
    close(child->control);
    child->control = -1;
}

/* Refuses as the launcher would, so that the server has one way to learn of it. */
static void refuse(const int *descriptors, const char *cause)
{
    if (fcntl(descriptors[START_ERRORS], F_SETFL, O_NONBLOCK) == 0)
        escape_write_line(descriptors[START_ERRORS], "launcher: ", cause);
    send_exit_code(descriptors[START_CONTROL], EXIT_REFUSED);
    close(descriptors[START_CONTROL]);
}

void children_start(int poller, const struct errand *errand, const int *descriptors)
{
    struct arena arena = {0};
    struct problem problem = {.text = "the gateway is out of memory"};
    struct child *child = malloc(sizeof *child);
    pid_t pid = child == NULL ? -1 : start(&arena, errand, descriptors, &problem);
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = child};

    if (pid < 0) {
        refuse(descriptors, problem.text);
        free(child);
    } else {
        *child = (struct child){.pid = pid, .control = descriptors[START_CONTROL]};
        LIST_INSERT_HEAD(&children, child, link);
        if (epoll_ctl(poller, EPOLL_CTL_ADD, child->control, &interest) != 0)
            kill(pid, SIGTERM);
    }
    for (int number = 0; number < START_CONTROL; number++)
        close(descriptors[number]);
    arena_free(&arena);
}

void children_obey(int poller, struct child *child)
{
    uint8_t signal_number = SIGTERM;
    ssize_t size = recv(child->control, &signal_number, 1, MSG_DONTWAIT);

    if (size < 0 && errno == EAGAIN)
        return;
    if (size <= 0)
        close_control(poller, child);
    kill(child->pid, signal_number == SIGKILL ? SIGKILL : SIGTERM);
}

void children_report(int poller, pid_t pid, int wait_status)
{
    struct child *child = LIST_FIRST(&children);

    while (child != NULL && child->pid != pid)
        child = LIST_NEXT(child, link);
    if (child == NULL) /* As a container's first process, this one reaps orphans too. */
        return;
    send_exit_code(child->control, WIFEXITED(wait_status)
                                       ? WEXITSTATUS(wait_status)
                                       : EXIT_SIGNAL_BASE + WTERMSIG(wait_status));
    close_control(poller, child);
    LIST_REMOVE(child, link);
    free(child);
}

void children_signal_all(int signal_number)
{
    for (struct child *child = LIST_FIRST(&children); child != NULL; child = LIST_NEXT(child, link))
        kill(child->pid, signal_number);
}

bool children_remain(void)
{
    return !LIST_EMPTY(&children);
}
