/* The command line of `switchboard try`. */
#pragma once

#include "admin/author/trial.h"
#include "admin/cli/options.h"

#include <jansson.h>

struct try_request {
    struct trial trial;
    const struct flag *server_flags; /* they point into this request */
    const char *references[SOURCE_IMAGE + 1];
    bool is_stdio;
    int timeout_ms;
    const char *tool; /* at most one of these three; with none, all is listed */
    const char *prompt;
    const char *resource;
    json_t *arguments; /* the caller's to free, after a failure too */
};

/* The request starts as zero. On failure this has printed why. */
bool try_request_read(struct arena *arena, int argc, char **argv, struct try_request *request);

/* The command that runs that trial with --stdio. */
struct list try_request_server_command(struct arena *arena, const struct try_request *request);
