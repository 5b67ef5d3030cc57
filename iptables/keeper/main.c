/* The keeper is a small root daemon that stops other firewalls from removing our rules. Reloading
 * nftables or firewalld flushes iptables, which would free every running jail. So the same rules
 * are also loaded into an nftables table with `flags owner`, the second wall. The kernel lets only
 * the netlink socket that created such a table change it, and deletes the table when that socket
 * closes. The keeper exists to keep that socket open.
 *
 * `switchboard firewall apply` starts the keeper and sends it rules. The supervisor of each
 * networked jail gets a copy of the socket, so the table survives for as long as the jail runs,
 * even if the keeper dies. The copy cannot be used to change rules, since the kernel checks each
 * sender for CAP_NET_ADMIN.
 *
 * Between requests the keeper watches the host's links (table.c), /etc/resolv.conf (follow.c) and
 * the host's free UDP ports (ports.c). It reads only what root and the kernel have written. */
#include "iptables/keeper/keeper.h"

#include "iptables/keeper_socket.h"
#include "lib/base/strings.h"
#include "lib/os/file.h"
#include "lib/policy/runtime.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <syslog.h>
#include <unistd.h>

enum {
    TAKEOVER_TIMEOUT_S = 10,
    UID_MAP_LIMIT = 16 << 10,
};

struct keeper {
    struct owned_table table;
    struct follower follower;
    struct port_watch ports;
    struct stat program;  /* as it was installed when we started */
    int liveness_pipe[2]; /* a pipe that is never written: it closes when we exit */
    int load_listener;
    int hold_listener;
    bool is_finished;
    bool is_outdated;
};

/* Takes the lock that allows one keeper at a time, and holds it until we exit. It waits for a
 * previous keeper that is still exiting. */
static bool acquire_lock(struct arena *arena, struct problem *problem)
{
    if (!file_make_folder(runtime_folder(arena), 0755, problem))
        return false;

    const char *path = runtime_path(arena, "keeper.lock");
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    signal(SIGALRM, SIG_DFL);
    alarm(TAKEOVER_TIMEOUT_S);
    if (lock < 0 || flock(lock, LOCK_EX) != 0)
        return problem_set(problem, "cannot lock %s: %m", path);
    alarm(0);
    return true;
}

static bool load_saved_rules(struct arena *arena, struct keeper *keeper, struct problem *problem)
{
    const char *path = runtime_path(arena, KEEPER_RULES_FILE);
    char *rules;

    return !file_exists(path) ||
           (file_read(arena, path, KEEPER_RULES_LIMIT, &rules, NULL, problem) &&
            owned_table_load(&keeper->table, rules, problem));
}

/* The socket is renamed into place, so its name is never missing. A launch that found none would
 * assume that this host has no second wall. */
static bool listen_at(const char *name, mode_t mode, int *listener, struct problem *problem)
{
    const struct sockaddr_un draft = keeper_socket_address("draft");
    const struct sockaddr_un address = keeper_socket_address(name);

    unlink(draft.sun_path);
    *listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*listener < 0 || bind(*listener, (const struct sockaddr *)&draft, sizeof draft) != 0)
        return problem_set(problem, "cannot make %s: %m", address.sun_path);
    if (chmod(draft.sun_path, mode) != 0 || listen(*listener, SOMAXCONN) != 0 ||
        rename(draft.sun_path, address.sun_path) != 0)
        return problem_set(problem, "cannot listen at %s: %m", address.sun_path);
    return true;
}

static bool start_keeper(struct arena *arena, struct keeper *keeper, struct problem *problem)
{
    if (geteuid() != 0)
        return problem_set(problem, "only 'switchboard firewall apply' starts this, as root");
    if (stat(KEEPER_PATH, &keeper->program) != 0 || pipe2(keeper->liveness_pipe, O_CLOEXEC) != 0)
        return problem_set(problem, "cannot start: %m");
    if (!acquire_lock(arena, problem) || !load_saved_rules(arena, keeper, problem))
        return false;
    if (!listen_at(KEEPER_LOAD_SOCKET, 0600, &keeper->load_listener, problem) ||
        !listen_at(KEEPER_HOLD_SOCKET, 0666, &keeper->hold_listener, problem))
        return false;
    return daemon(0, 0) == 0 || problem_set(problem, "cannot go into the background: %m");
}

static bool was_upgraded(const struct keeper *keeper, const char *rules)
{
    struct stat now;

    return !string_starts_with(rules, KEEPER_HEADING) || stat(KEEPER_PATH, &now) != 0 ||
           now.st_ino != keeper->program.st_ino || now.st_mtime != keeper->program.st_mtime;
}

static enum keeper_answer load_from_client(struct arena *arena, struct keeper *keeper, int client,
                                           struct problem *problem)
{
    char *rules;

    if (!file_read_descriptor(arena, client, "the rules", KEEPER_RULES_LIMIT, &rules, NULL,
                              problem))
        return KEEPER_FAILED;

    /* If the sender died while writing, the rules may be incomplete, so they are not loaded. */
    struct pollfd sender = {.fd = client};

    if (poll(&sender, 1, 0) != 0) {
        problem_set(problem, "the sender has gone");
        return KEEPER_FAILED;
    }
    if (rules[0] == '\0') {
        keeper->is_finished =
            keeper->table.rules == NULL || owned_table_load(&keeper->table, rules, problem);
        return keeper->is_finished ? KEEPER_DONE : KEEPER_FAILED;
    }
    if (was_upgraded(keeper, rules)) {
        keeper->is_finished = keeper->is_outdated = true;
        return KEEPER_OUTDATED;
    }
    return owned_table_load(&keeper->table, rules, problem) &&
                   file_replace(runtime_path(arena, KEEPER_RULES_FILE), rules, 0644, problem)
               ? KEEPER_DONE
               : KEEPER_FAILED;
}

/* If the keeper is about to exit, it leaves the connection open, so that the client waits until it
 * has gone. */
static void serve_load(struct arena *arena, struct keeper *keeper)
{
    int client = accept4(keeper->load_listener, NULL, NULL, SOCK_CLOEXEC);
    struct problem problem;

    if (client < 0)
        return;

    enum keeper_answer answer = load_from_client(arena, keeper, client, &problem);
    const char *text =
        arena_format(arena, "%c%s", answer, answer == KEEPER_FAILED ? problem.text : "");

    send(client, text, strlen(text), MSG_NOSIGNAL);
    if (!keeper->is_finished)
        close(client);
}

/* A plugin has the same UID as its supervisor, and a grant might expose our socket to it. We tell
 * them apart by the user namespace, which is the host's only for the supervisor. */
static bool is_outside_jails(struct arena *arena, pid_t pid)
{
    struct problem ignored;
    char *ours;
    char *theirs;

    return file_read(arena, "/proc/self/uid_map", UID_MAP_LIMIT, &ours, NULL, &ignored) &&
           file_read(arena, arena_format(arena, "/proc/%d/uid_map", pid), UID_MAP_LIMIT, &theirs,
                     NULL, &ignored) &&
           strcmp(ours, theirs) == 0;
}

static void send_hold(const struct keeper *keeper, int client)
{
    const int descriptors[] = {keeper->table.socket, keeper->liveness_pipe[0]};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptors)] = {0};
    struct iovec data = {&(char){KEEPER_DONE}, 1};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

    rights->cmsg_len = CMSG_LEN(sizeof descriptors);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), descriptors, sizeof descriptors);
    sendmsg(client, &message, MSG_NOSIGNAL);
}

static void serve_hold(struct arena *arena, const struct keeper *keeper)
{
    int client = accept4(keeper->hold_listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (client >= 0 && getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
        if (!owned_table_has_user(&keeper->table, peer.uid))
            send(client, &(char){KEEPER_FAILED}, 1, MSG_NOSIGNAL);
        else if (is_outside_jails(arena, peer.pid))
            send_hold(keeper, client);
    }
    file_close(client);
}

static void serve(struct keeper *keeper)
{
    const struct neighbour_watch *watch = &keeper->table.watch;

    while (!keeper->is_finished) {
        owned_table_follow_neighbours(&keeper->table);

        struct pollfd events[] = {{.fd = keeper->load_listener, .events = POLLIN},
                                  {.fd = keeper->hold_listener, .events = POLLIN},
                                  {.fd = watch->announcements, .events = POLLIN}};
        struct arena arena = {0};
        int follower_ms = follower_step(&keeper->follower, &watch->neighbours);
        int ports_ms = port_watch_step(&keeper->ports, &keeper->table);

        if (poll(events, COUNT(events), MIN(follower_ms, ports_ms)) <= 0)
            continue;
        if (events[1].revents != 0)
            serve_hold(&arena, keeper);
        if (events[0].revents != 0)
            serve_load(&arena, keeper);
        arena_free(&arena);
    }
}

int main(void)
{
    struct keeper keeper = {.table.watch = NEIGHBOUR_WATCH_START};
    struct arena arena = {0};
    struct problem problem;

    umask(077);
    openlog(KEEPER_LOG_NAME, LOG_PID, LOG_DAEMON);
    if (!start_keeper(&arena, &keeper, &problem)) {
        fprintf(stderr, "keeper: %s\n", problem.text);
        return 1;
    }
    arena_free(&arena);
    serve(&keeper);
    /* Exiting with a failure makes systemd restart the keeper, in case the upgrade is interrupted
     * before it starts the new one. */
    return keeper.is_outdated ? EX_TEMPFAIL : 0;
}
