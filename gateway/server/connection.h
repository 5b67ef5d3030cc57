/* One client's socket. Only http.c and response.c look in here. */
#pragma once

#include "gateway/server/http.h"
#include "gateway/server/loop.h"

#include <microhttpd.h>

struct connection {
    LIST_ENTRY(connection) link;
    struct MHD_Connection *library; /* NULL once the socket only lingers */
    int socket;
    struct watcher watcher;
    struct exchange *exchange;
    int64_t deadline_ms; /* for the request to arrive; 0 once it has */
    bool is_suspended;
    bool is_cut;
    bool has_hung_up;
    bool has_unread_body;
    bool is_known; /* a request on it has had a key */
};

/* The library leaves a suspended connection alone. */
void connection_suspend(struct connection *connection);
void connection_resume(struct connection *connection);

/* The exchange's owner is told later, from http_run. */
void connection_cut(struct connection *connection);

/* Counts the exchange's buffers against its share. */
void connection_charge(struct exchange *exchange);
