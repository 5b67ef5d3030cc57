/* The server has one thread, which waits here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A handler may free only its own watcher: another's event may be next in the same turn. */
struct watcher {
    void (*handle)(void *owner);
    void *owner;
};

bool loop_open(void);

/* `events` are epoll's. */
bool loop_watch(int descriptor, uint32_t events, struct watcher *watcher);
void loop_unwatch(int descriptor);

/* Waits at most that long, and runs the handlers of what is ready. */
void loop_turn(int timeout_ms);
