/* gateway-server: the part of the gateway that reads the network and the plugins. The monitor
 * starts it with the descriptors of gateway/errand.h, and it confines itself before it reads one.
 *
 * A request passes http.c, routes.c, identify.c and endpoint.c, and then finds its user's seat.h.
 */
#include "gateway/errand.h"
#include "gateway/journal.h"
#include "gateway/server/metrics.h"
#include "gateway/server/roster.h"
#include "gateway/server/routes.h"
#include "gateway/server/seat.h"
#include "gateway/server/stamps.h"
#include "lib/base/clock.h"
#include "lib/os/confine.h"
#include "lib/policy/text.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    SWEEP_MS = 1000,
    DRAIN_MS = 20 * 1000,   /* for calls in flight */
    FAREWELL_MS = 6 * 1000, /* for jails to end, and for the last responses to leave */
    MOST_CONNECTIONS = 8192,
    DESCRIPTORS_PER_JAIL = 6,
    SPARE_DESCRIPTORS = 128,
    LARGE_ALLOCATION = 256 * 1024,
};

static int signals;
static bool must_stop;

static void take_signal(void *unused)
{
    struct signalfd_siginfo signal;

    (void)unused;
    if (read(signals, &signal, sizeof signal) == sizeof signal)
        must_stop = true;
}

/* The launchers have seen it too, and are ending their jails. */
static void note_monitor_gone(void *unused)
{
    (void)unused;
    journal_die("the monitor has ended");
}

static void watch_for_the_end(void)
{
    static struct watcher signal_watcher = {take_signal, NULL};
    static struct watcher monitor_watcher = {note_monitor_gone, NULL};
    sigset_t stop;

    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    signals = signalfd(-1, &stop, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0 || !loop_open() || !loop_watch(signals, EPOLLIN, &signal_watcher) ||
        !loop_watch(SERVER_STARTS, EPOLLRDHUP, &monitor_watcher))
        journal_die("cannot watch for signals: %m");
}

/* Neither connections nor jails can take the descriptors that the other needs. Returns how many
 * connections there may be. */
static size_t share_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < (rlim_t)2 * SPARE_DESCRIPTORS)
        journal_die("the limit on open files is too low; raise it to 16384");

    size_t usable = limit.rlim_cur - SPARE_DESCRIPTORS;
    size_t connections = MIN(usable / 2, MOST_CONNECTIONS);

    jails_set_ceiling((usable - connections) / DESCRIPTORS_PER_JAIL);
    return connections;
}

static const char *read_pem(struct arena *arena, int descriptor, const char *name)
{
    struct problem problem;
    struct text text;

    if (!text_read(arena, descriptor, name, &text, &problem))
        journal_die("%s", problem.text);
    close(descriptor);
    return text.rest;
}

static void turn(void)
{
    static int64_t sweep_ms;

    loop_turn(http_has_work() ? 0 : jails_patience(SWEEP_MS));
    if (clock_now_ms() >= sweep_ms) {
        stamps_begin_round();
        roster_refresh();
        seats_sweep();
        jails_sweep();
        http_sweep();
        sweep_ms = clock_now_ms() + SWEEP_MS;
    }
    stamps_begin_round();
    http_run();
    jails_tend();
}

/* The socket stays open, so that a load balancer sees why, and answers to questions still come. */
static void drain(void)
{
    static const struct failure stopping = {FAILURE_BUSY,
                                            "the gateway stopped before the plugin had answered"};
    int64_t deadline = clock_now_ms() + DRAIN_MS;

    journal_write("stopping; calls in flight have %d s to finish", DRAIN_MS / 1000);
    http_drain();
    seats_end_streams();
    while (metrics.calls_open > 0 && clock_now_ms() < deadline)
        turn();
    seats_end_streams();
    jails_stop(NULL, &stopping);
    deadline = clock_now_ms() + FAREWELL_MS;
    while ((jails_remain() || http_is_busy()) && clock_now_ms() < deadline)
        turn();
}

int main(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct http_settings settings = {
        .most_connections = share_descriptors(), .admit = routes_admit, .serve = routes_serve};

    /* A large message's memory goes back to the system at once. */
    mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION);
    json_object_seed(arc4random() | 1U);
    watch_for_the_end();
    if (!confine(CONFINE_SERVER, &problem))
        journal_die("%s", problem.text);

    if (argc == 2 && strcmp(argv[1], "--tls") == 0) {
        settings.certificate = read_pem(&arena, SERVER_CERTIFICATE, "the TLS certificate");
        settings.key = read_pem(&arena, SERVER_KEY, "the TLS key");
    }
    roster_refresh();
    if (jails_limit() < roster.settings.jails)
        journal_write("the limit on open files allows only %zu jails; raise it", jails_limit());
    if (!http_open(&settings, &problem))
        journal_die("%s", problem.text);
    while (!must_stop)
        turn();
    drain();
    return EXIT_SUCCESS;
}
