/* Jails on the host's network share the host's ephemeral UDP ports, and the kernel has no quota for
 * those. If one jail took them all, DNS would fail for the whole host. So once half are in use, any
 * jail with more than KEEPER_JAIL_PORTS UDP sockets is killed. */
#include "iptables/keeper/keeper.h"

#include "iptables/keeper_socket.h"
#include "lib/base/clock.h"
#include "lib/base/strings.h"
#include "lib/os/file.h"

#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <syslog.h>
#include <unistd.h>

enum {
    COUNT_INTERVAL_MS = 200,
    FRUITLESS_INTERVAL_MS = 2000, /* the host may need that many ports itself */
    PROC_FILE_LIMIT = 4096,
};

struct jail_ports {
    ino_t pid_namespace;
    void *sockets; /* a tree of their names, since processes share sockets */
    size_t count;
    struct jail_ports *next;
};

/* Where the text that follows the label starts. */
static const char *read_field(struct arena *arena, const char *path, const char *label)
{
    struct problem ignored;
    char *text;

    if (!file_read(arena, path, PROC_FILE_LIMIT, &text, NULL, &ignored) ||
        (text = strstr(text, label)) == NULL)
        return "";
    return text + strlen(label);
}

static bool are_ports_scarce(void)
{
    struct arena arena = {0};
    char *rest;
    long first =
        strtol(read_field(&arena, "/proc/sys/net/ipv4/ip_local_port_range", ""), &rest, 10);
    long last = strtol(rest, NULL, 10);
    long used = strtol(read_field(&arena, "/proc/net/sockstat", "UDP: inuse"), NULL, 10) +
                strtol(read_field(&arena, "/proc/net/sockstat6", "UDP6: inuse"), NULL, 10);

    arena_free(&arena);
    return last > first && used > (last - first) / 2;
}

static ino_t namespace_of(struct arena *arena, const char *process, const char *kind)
{
    struct stat status = {0};

    stat(arena_format(arena, "%s/ns/%s", process, kind), &status);
    return status.st_ino;
}

static struct list list_or_nothing(struct arena *arena, const char *folder)
{
    struct problem ignored;
    struct list names;

    return file_list_folder(arena, folder, &names, &ignored) ? names : (struct list){0};
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(one, other);
}

static void count_sockets(struct arena *arena, const char *thread, struct jail_ports *jail)
{
    const char *folder = arena_format(arena, "%s/fd", thread);
    struct list numbers = list_or_nothing(arena, folder);

    for (size_t i = 0; i < numbers.count && jail->count <= KEEPER_JAIL_PORTS; i++) {
        const char *path = arena_format(arena, "%s/%s", folder, numbers.items[i]);
        char protocol[16] = "";
        char name[32] = "";

        /* The link is read first, so that a file on a stalled mount is never touched. */
        if (readlink(path, name, sizeof name - 1) < 0 || !string_starts_with(name, "socket:"))
            continue;
        getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
        if (string_starts_with(protocol, "UDP") && !tfind(name, &jail->sockets, compare_names)) {
            tsearch(arena_format(arena, "%s", name), &jail->sockets, compare_names);
            jail->count++;
        }
    }
}

static struct jail_ports *find_jail(struct arena *arena, struct jail_ports **jails, ino_t namespace)
{
    while (*jails != NULL && (*jails)->pid_namespace != namespace)
        jails = &(*jails)->next;
    if (*jails == NULL) {
        *jails = arena_allocate(arena, sizeof **jails);
        **jails = (struct jail_ports){.pid_namespace = namespace};
    }
    return *jails;
}

/* /proc/PID is opened before the check and signalled by descriptor, so a reused pid cannot be
 * killed by mistake. */
static void kill_jail(struct arena *arena, const struct list *pids, ino_t pid_namespace)
{
    for (size_t i = 0; i < pids->count; i++) {
        const char *process = arena_format(arena, "/proc/%s", pids->items[i]);
        int handle = open(process, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (handle >= 0 && namespace_of(arena, process, "pid") == pid_namespace)
            pidfd_send_signal(handle, SIGKILL, NULL, 0);
        file_close(handle);
    }
}

static bool shares_with_us(struct arena *arena, const char *process, const char *kind)
{
    return namespace_of(arena, process, kind) == namespace_of(arena, "/proc/self", kind);
}

/* Every thread is examined, since a thread may have its own descriptor table, or outlive the main
 * thread. */
static void count_process(struct arena *arena, const char *process, struct jail_ports *jail)
{
    struct list threads = list_or_nothing(arena, arena_format(arena, "%s/task", process));

    for (size_t i = 0; i < threads.count; i++) {
        const char *thread = arena_format(arena, "%s/task/%s", process, threads.items[i]);

        if (shares_with_us(arena, thread, "net"))
            count_sockets(arena, thread, jail);
    }
}

/* Runs in a child process, so its memory need not be freed. Returns whether it killed a jail. */
static bool kill_hogs(const struct owned_table *table)
{
    struct arena arena = {0};
    struct list pids = list_or_nothing(&arena, "/proc");
    struct jail_ports *jails = NULL;
    bool has_killed = false;

    for (size_t i = 0; i < pids.count; i++) {
        const char *process = arena_format(&arena, "/proc/%s", pids.items[i]);
        ino_t namespace = namespace_of(&arena, process, "pid");
        struct stat owner;

        if (namespace == 0 || stat(process, &owner) != 0 ||
            !owned_table_has_user(table, owner.st_uid))
            continue;
        if (shares_with_us(&arena, process, "pid") || shares_with_us(&arena, process, "user"))
            continue;

        struct jail_ports *jail = find_jail(&arena, &jails, namespace);

        if (jail->count > KEEPER_JAIL_PORTS)
            continue;
        count_process(&arena, process, jail);
        if (jail->count <= KEEPER_JAIL_PORTS)
            continue;
        kill_jail(&arena, &pids, namespace);
        syslog(LOG_WARNING,
               "killed the jail of process %s (UID %u): it held over %d UDP sockets while the "
               "host was short of ports; with [egress] a plugin has ports of its own",
               pids.items[i], owner.st_uid, KEEPER_JAIL_PORTS);
        has_killed = true;
    }
    return has_killed;
}

int port_watch_step(struct port_watch *watch, const struct owned_table *table)
{
    int status = 0;

    if (watch->searching != 0 && waitpid(watch->searching, &status, WNOHANG) != 0) {
        watch->searching = 0;
        if (status != 0)
            watch->next_count_ms = clock_now_ms() + FRUITLESS_INTERVAL_MS;
    }
    if (watch->searching != 0 || clock_now_ms() < watch->next_count_ms)
        return COUNT_INTERVAL_MS;
    watch->next_count_ms = clock_now_ms() + COUNT_INTERVAL_MS;

    pid_t child = are_ports_scarce() ? fork() : -1;

    if (child == 0) {
        closelog();
        close_range(STDERR_FILENO + 1, ~0U, 0);
        openlog(KEEPER_LOG_NAME, LOG_PID, LOG_DAEMON);
        _exit(kill_hogs(table) ? 0 : 1);
    }
    if (child > 0)
        watch->searching = child;
    return COUNT_INTERVAL_MS;
}
