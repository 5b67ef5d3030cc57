/* A child process, handled so that nothing depends on the host's signal state or threads. */
#pragma once

#include "chatserver-shim/chatshim.h"
#include "lib/base/verdict.h"

/* Each descriptor is ours, does not block, and is -1 once closed. */
struct shim_child {
    int input;   /* its stdin: a socket, so that writing raises no SIGPIPE */
    int output;  /* its stdout: a pipe, so that it cannot pass us descriptors */
    int errors;  /* its stderr */
    int verdict; /* a pipe for the launcher's verdict; -1 for any other command */
    int process; /* a pidfd; -1 from the start if the host reaped the child before we had one */
    bool is_from_starter; /* then `process` is the socket of a chatshim_starter */
};

#define SHIM_NO_CHILD ((struct shim_child){-1, -1, -1, -1, -1, false})

struct shim_child_end {
    int exit_code;     /* 128 + N for signal N, or -1 if the host reaped the child first */
    bool owes_verdict; /* the child was the launcher, and was asked for one */
    char verdict_line[VERDICT_LINE_SIZE]; /* empty if none came */
};

/* A NULL environment is this process's own. The installed launcher, if VERDICT_FLAG is its first
 * argument, also gets a pipe for the verdict. */
bool shim_child_start(struct shim_child *child, char *const *command, char *const *environment,
                      struct chatshim_error *error);

bool shim_child_start_by_starter(struct shim_child *child, chatshim_starter *starter, void *context,
                                 struct chatshim_error *error);

void shim_child_signal(const struct shim_child *child, int signal_number);

/* Waits for the child to end. */
struct shim_child_end shim_child_reap(const struct shim_child *child);

void shim_child_release(struct shim_child *child);

/* Closes the descriptor unless it is -1, and makes it -1. */
void shim_close(int *descriptor);
