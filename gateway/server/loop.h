/* The event loop of the server's only thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A handler may free only its own watcher: an event for another may be next in the same batch. */
struct watcher {
    void (*handle)(void *owner);
    void *owner;
};

bool loop_open(void);

/* `events` are epoll's. */
bool loop_watch(int descriptor, uint32_t events, struct watcher *watcher);
void loop_unwatch(int descriptor);

/* Waits at most that long, and runs the handlers of what is ready. */
void loop_run_once(int timeout_ms);
