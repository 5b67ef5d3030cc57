/* A child process, handled so that nothing depends on the host's signal state or threads. */
#pragma once

#include "chatserver-shim/chatshim.h"

/* Each descriptor is ours, does not block, and is -1 once closed. */
struct shim_child {
    int input;   /* its stdin: a socket, so that writing raises no SIGPIPE */
    int output;  /* its stdout: a pipe, so that it cannot pass us descriptors */
    int errors;  /* its stderr */
    int process; /* a pidfd; -1 from the start if the host reaped the child before we had one */
    bool is_anothers; /* then `process` is the socket of a chatshim_starter */
};

#define SHIM_NO_CHILD ((struct shim_child){-1, -1, -1, -1, false})

/* A NULL environment is this process's own. */
bool shim_child_start(struct shim_child *child, char *const *command, char *const *environment,
                      struct chatshim_error *error);

bool shim_child_have_started(struct shim_child *child, chatshim_starter *starter, void *context,
                             struct chatshim_error *error);

void shim_child_signal(const struct shim_child *child, int signal_number);

/* Waits for the end. The exit code, 128 + N for signal N, or -1 if the host took it first. */
int shim_child_reap(const struct shim_child *child);

void shim_child_release(struct shim_child *child);

/* Closes the descriptor unless it is -1, and makes it -1. */
void shim_close(int *descriptor);
