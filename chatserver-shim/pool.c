/* The pool's thread starts jails, serves their sessions while they are idle, and ends those that
 * are stale. chatshim_pool_acquire checks the policy files itself, so it never hands out a jail of
 * an older policy, even if that thread lags behind. */
#include "chatserver-shim/session.h"
#include "chatserver-shim/snapshot.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    DEFAULT_JAILS = 2,
    MOST_JAILS = 1000,
    MOST_WARMING = 4,
    DEFAULT_MAX_IDLE_MS = 60000,
    CHECK_INTERVAL_MS = 1000,
    /* A plugin that cannot start or stay up is tried less and less often. */
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 10000,
    EVENTS_AT_ONCE = 16,
};

struct warm_jail {
    TAILQ_ENTRY(warm_jail) link;
    struct chatshim *session;
    int64_t expiry;
};

struct chatshim_pool {
    pthread_mutex_t lock; /* covers the jails' sessions too: no one else has them */
    pthread_t thread;
    pid_t owner;
    struct shim_settings settings;
    struct chatshim_pool_options options;
    char *profile;
    char *plugin;
    struct shim_snapshot snapshot;
    unsigned generation;           /* counts the snapshots */
    TAILQ_HEAD(, warm_jail) jails; /* the oldest first */
    int poller;
    int wake;
    int pause_ms;
    int64_t paused_until;
    bool closing;
};

struct counts {
    int warming;
    int ready;
    int all; /* with those that are ending */
};

static struct counts count_jails(const struct chatshim_pool *pool)
{
    struct counts counts = {0};
    for (const struct warm_jail *jail = TAILQ_FIRST(&pool->jails); jail;
         jail = TAILQ_NEXT(jail, link)) {
        counts.warming += jail->session->phase < SHIM_READY;
        counts.ready += jail->session->phase == SHIM_READY;
        counts.all++;
    }
    return counts;
}

static struct chatshim *remove_jail(struct chatshim_pool *pool, struct warm_jail *jail)
{
    struct chatshim *session = jail->session;
    epoll_ctl(pool->poller, EPOLL_CTL_DEL, chatshim_descriptor(session), NULL);
    TAILQ_REMOVE(&pool->jails, jail, link);
    free(jail);
    return session;
}

static void stop_expired_jails(struct chatshim_pool *pool, int64_t expired_by)
{
    for (struct warm_jail *jail = TAILQ_FIRST(&pool->jails); jail; jail = TAILQ_NEXT(jail, link))
        if (jail->expiry <= expired_by)
            chatshim_stop(jail->session);
}

/* Stops the jails that are too old or predate a change of policy, and says whether the current
 * policy allows a pool. */
static bool check_policy(struct chatshim_pool *pool, struct chatshim_error *error)
{
    if (!shim_snapshot_is_current(&pool->snapshot)) {
        stop_expired_jails(pool, SHIM_NEVER);
        pool->generation++;
        pool->pause_ms = 0;
        pool->paused_until = 0;
        if (!shim_snapshot_refresh(&pool->snapshot, pool->profile, pool->plugin, error))
            return false;
    }
    stop_expired_jails(pool, clock_now_ms());
    return shim_snapshot_allows_pooling(&pool->snapshot, error);
}

static void pause_starts(struct chatshim_pool *pool)
{
    pool->pause_ms = pool->pause_ms ? pool->pause_ms * 2 : FIRST_PAUSE_MS;
    if (pool->pause_ms > LONGEST_PAUSE_MS)
        pool->pause_ms = LONGEST_PAUSE_MS;
    pool->paused_until = shim_deadline(pool->pause_ms);
}

static struct chatshim *start_session(const struct chatshim_pool *pool,
                                      struct chatshim_error *error)
{
    struct shim_settings settings;
    if (!shim_settings_copy(&settings, &pool->settings, error))
        return NULL;
    settings.handler = NULL;
    return shim_session_start(&settings, error);
}

static void add_jail(struct chatshim_pool *pool)
{
    unsigned generation = pool->generation;
    pthread_mutex_unlock(&pool->lock);
    struct chatshim *session = start_session(pool, NULL);
    struct warm_jail *jail = session ? malloc(sizeof(*jail)) : NULL;
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = jail};
    bool added = jail && epoll_ctl(pool->poller, EPOLL_CTL_ADD, session->poller, &interest) == 0;
    if (!added) {
        chatshim_close(session);
        free(jail);
    }
    pthread_mutex_lock(&pool->lock);
    if (!added) {
        pause_starts(pool);
        return;
    }
    *jail =
        (struct warm_jail){.session = session, .expiry = shim_deadline(pool->options.max_idle_ms)};
    TAILQ_INSERT_TAIL(&pool->jails, jail, link);
    if (generation != pool->generation)
        chatshim_stop(session);
}

static bool wants_a_jail(const struct chatshim_pool *pool)
{
    struct counts counts = count_jails(pool);
    return counts.warming + counts.ready < pool->options.jails && counts.warming < MOST_WARMING &&
           counts.all < 2 * pool->options.jails;
}

static void wait_for_work(struct chatshim_pool *pool, int64_t timeout_ms)
{
    struct pollfd watched[] = {{pool->poller, POLLIN, 0}, {pool->wake, POLLIN, 0}};
    eventfd_t count;
    pthread_mutex_unlock(&pool->lock);
    poll(watched, 2, timeout_ms < CHECK_INTERVAL_MS ? (int)timeout_ms : CHECK_INTERVAL_MS);
    eventfd_read(pool->wake, &count);
    pthread_mutex_lock(&pool->lock);
}

static void serve_jails(struct chatshim_pool *pool)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(pool->poller, events, EVENTS_AT_ONCE, 0);
    for (int index = 0; index < count; index++) {
        struct warm_jail *jail = events[index].data.ptr;
        if (chatshim_process(jail->session))
            continue;
        if (jail->session->failure.status != CHATSHIM_CLOSED)
            pause_starts(pool);
        else
            pool->pause_ms = 0;
        chatshim_close(remove_jail(pool, jail));
    }
}

static void *run_pool_thread(void *argument)
{
    struct chatshim_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        bool wanted = check_policy(pool, NULL) && wants_a_jail(pool);
        int64_t pause_ms = pool->paused_until - clock_now_ms();
        if (wanted && pause_ms <= 0)
            add_jail(pool);
        else
            wait_for_work(pool, wanted ? pause_ms : CHECK_INTERVAL_MS);
        serve_jails(pool);
    }
    stop_expired_jails(pool, SHIM_NEVER);
    while (!TAILQ_EMPTY(&pool->jails)) {
        wait_for_work(pool, CHECK_INTERVAL_MS);
        serve_jails(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* The thread starts with all signals blocked, so that the host's handlers never run on it. */
static bool start_pool_thread(struct chatshim_pool *pool, struct chatshim_error *error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&pool->thread, NULL, run_pool_thread, pool);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return !failure || shim_system_error(error, "start the pool's thread");
}

static bool configure(struct chatshim_pool *pool, const struct chatshim_options *options,
                      const struct chatshim_pool_options *pool_options,
                      struct chatshim_error *error)
{
    struct chatshim_options given;
    struct chatshim_pool_options *chosen = &pool->options;
    if (!shim_copy_sized(&given, sizeof(given), options, error) ||
        (pool_options && !shim_copy_sized(chosen, sizeof(*chosen), pool_options, error)))
        return false;
    if (!given.profile || !given.plugin || given.instance)
        return shim_error(error, CHATSHIM_MISUSE,
                          "a pool takes a profile and a plugin, and no instance or command");
    if (chosen->jails < 0 || chosen->jails > MOST_JAILS)
        return shim_error(error, CHATSHIM_MISUSE, "a pool holds 1 to %d jails", MOST_JAILS);
    chosen->jails = chosen->jails ? chosen->jails : DEFAULT_JAILS;
    chosen->max_idle_ms = chosen->max_idle_ms ? chosen->max_idle_ms : DEFAULT_MAX_IDLE_MS;
    /* The pool's thread must not read `environ` while the host changes it. */
    static const char *const empty[] = {NULL};
    if (!given.environment)
        given.environment = environ ? (const char *const *)environ : empty;
    pool->profile = strdup(given.profile);
    pool->plugin = strdup(given.plugin);
    return ((pool->profile && pool->plugin) || shim_memory_error(error)) &&
           shim_settings_read(&pool->settings, &given, error);
}

static void free_pool(struct chatshim_pool *pool)
{
    shim_close(&pool->poller);
    shim_close(&pool->wake);
    shim_settings_free(&pool->settings);
    shim_snapshot_clear(&pool->snapshot);
    free(pool->profile);
    free(pool->plugin);
    free(pool);
}

struct chatshim_pool *chatshim_pool_start(const struct chatshim_options *options,
                                          const struct chatshim_pool_options *pool_options,
                                          struct chatshim_error *error)
{
    struct chatshim_pool *pool = malloc(sizeof(*pool));
    if (!pool) {
        shim_memory_error(error);
        return NULL;
    }
    *pool = (struct chatshim_pool){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .owner = getpid(),
        .jails = TAILQ_HEAD_INITIALIZER(pool->jails),
        .poller = epoll_create1(EPOLL_CLOEXEC),
        .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (pool->poller < 0 || pool->wake < 0)
        shim_system_error(error, "make the pool's descriptors");
    else if (configure(pool, options, pool_options, error) && check_policy(pool, error) &&
             start_pool_thread(pool, error))
        return pool;
    free_pool(pool);
    return NULL;
}

static struct chatshim *remove_ready_jail(struct chatshim_pool *pool)
{
    for (struct warm_jail *jail = TAILQ_FIRST(&pool->jails); jail; jail = TAILQ_NEXT(jail, link)) {
        /* Skip a jail that has just died. Its descriptor wakes the pool's thread, which removes it.
         */
        struct pollfd end = {jail->session->child.process, POLLIN, 0};
        if (jail->session->phase == SHIM_READY && poll(&end, 1, 0) == 0) {
            pool->pause_ms = 0;
            return remove_jail(pool, jail);
        }
    }
    return NULL;
}

struct chatshim *chatshim_pool_acquire(struct chatshim_pool *pool, struct chatshim_error *error)
{
    if (pool->owner != getpid()) {
        shim_error(error, CHATSHIM_MISUSE, "a pool does not survive fork; start it in the child");
        return NULL;
    }
    pthread_mutex_lock(&pool->lock);
    bool allowed = check_policy(pool, error);
    struct chatshim *session = allowed ? remove_ready_jail(pool) : NULL;
    pthread_mutex_unlock(&pool->lock);
    eventfd_write(pool->wake, 1);
    if (allowed && !session)
        session = start_session(pool, error);
    if (session)
        chatshim_set_handler(session, pool->settings.handler, pool->settings.context);
    return session;
}

int chatshim_pool_ready(struct chatshim_pool *pool)
{
    if (pool->owner != getpid())
        return 0;
    pthread_mutex_lock(&pool->lock);
    int ready = count_jails(pool).ready;
    pthread_mutex_unlock(&pool->lock);
    return ready;
}

void chatshim_pool_close(struct chatshim_pool *pool)
{
    /* After a fork the pool's thread is gone, and may have left the pool in the middle of a change.
     */
    if (!pool || pool->owner != getpid())
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_mutex_unlock(&pool->lock);
    eventfd_write(pool->wake, 1);
    pthread_join(pool->thread, NULL);
    free_pool(pool);
}
