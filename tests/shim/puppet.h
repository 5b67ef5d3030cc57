/* What the C tests of libchatshim share: sessions with fixtures/puppet.py, and a log of events. */
#pragma once

#include "chatserver-shim/chatshim.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define DEFAULTS ((struct chatshim_options){0})
#define TEST(name) static void name(__attribute__((unused)) void **state)

struct recorder {
    json_t *events; /* {"kind", "id", "tag", "method", "data", "status"} for all but stderr */
};

/* A handler whose context is a recorder. */
void puppet_record(struct chatshim *session, const struct chatshim_event *event, void *context);

/* Runs an event loop until the recorder has an event of that kind, and removes and returns it. */
json_t *puppet_await(struct chatshim *session, struct recorder *recorder,
                     enum chatshim_event_kind kind);

struct chatshim *puppet_start(const char *manner, struct chatshim_options options);

/* The arguments are JSON text. `text` gets the reply's text or the error's message. */
enum chatshim_status puppet_call(struct chatshim *session, const char *trick, const char *arguments,
                                 char text[static 4096]);
void puppet_expect(struct chatshim *session, const char *trick, const char *arguments,
                   enum chatshim_status status, const char *part);
int64_t puppet_send(struct chatshim *session, const char *trick, const char *arguments,
                    int timeout_ms);

const char *puppet_text(const json_t *result);
