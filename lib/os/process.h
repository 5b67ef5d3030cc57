/* Runs a program, with no shell, and waits for it. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/identity.h"

enum process_stream {
    PROCESS_INHERIT,
    PROCESS_CAPTURE,     /* the last PROCESS_CAPTURE_LIMIT bytes go into the result */
    PROCESS_CAPTURE_ALL, /* all of it; only for a program whose output is known to be bounded */
    PROCESS_TO_STDERR,   /* for a tool's progress, which must stay off our stdout */
};

enum {
    PROCESS_CAPTURE_LIMIT = 4 << 20,
    PROCESS_STREAM_COUNT = 3,
};

/* A minimal environment for system tools, so that root's own variables cannot affect them. */
extern const char *const process_system_environment[];

/* Only argv is needed. The program inherits no descriptor but 0 to 2, and dies if we do. */
struct process {
    const char *const *argv;        /* argv[0] is looked up in our PATH unless it holds a slash */
    const char *const *environment; /* NULL: ours */
    const char *directory;          /* NULL: ours */
    const struct account *account;  /* if set, root runs it as this user, with no other group */
    const char *input;              /* all of its stdin; NULL is empty */
    enum process_stream output;
    enum process_stream errors;
    unsigned timeout_seconds; /* 0: none */
    bool leaves_terminal;     /* it gets a session of its own */
    bool makes_jail;          /* it must be able to mount a /proc of its own */
};

struct process_result {
    int code;           /* its exit code, or 128 + the signal */
    const char *output; /* never NULL */
    const char *errors;
};

/* Fails if the program could not be started (error_number says why) or ran out of time. */
bool process_run(struct arena *arena, const struct process *process, struct process_result *result,
                 struct problem *problem);

/* The same, but a code other than 0 fails too, quoting the end of the captured errors. The result
 * may be NULL. */
bool process_check(struct arena *arena, const struct process *process,
                   struct process_result *result, struct problem *problem);

/* The two steps of process_run, for a caller that works while the program runs. The program gets
 * these descriptors as 0 to 2, or ours for a -1. process_start returns its PID once it has been
 * executed, or -1. */
pid_t process_start(const struct process *process, const int streams[PROCESS_STREAM_COUNT],
                    struct problem *problem);
bool process_wait(const struct process *process, pid_t child, int *code, struct problem *problem);

/* Switches root's effective UID and GID, with no other group, until process_act_as_root. Call that
 * after a failure too. Sets errno. */
bool process_act_as(uid_t uid, gid_t gid);
void process_act_as_root(void);
