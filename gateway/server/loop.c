#include "gateway/server/loop.h"

#include <stddef.h>
#include <sys/epoll.h>

enum {
    EVENTS_PER_TURN = 128
};

static int poller;

bool loop_open(void)
{
    poller = epoll_create1(EPOLL_CLOEXEC);
    return poller >= 0;
}

bool loop_watch(int descriptor, uint32_t events, struct watcher *watcher)
{
    struct epoll_event interest = {.events = events, .data.ptr = watcher};

    return epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &interest) == 0;
}

void loop_unwatch(int descriptor)
{
    epoll_ctl(poller, EPOLL_CTL_DEL, descriptor, NULL);
}

void loop_run_once(int timeout_ms)
{
    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_wait(poller, events, EVENTS_PER_TURN, timeout_ms);

    for (int i = 0; i < count; i++) {
        const struct watcher *watcher = events[i].data.ptr;

        watcher->handle(watcher->owner);
    }
}
