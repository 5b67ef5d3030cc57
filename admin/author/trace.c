/* A tracer sees each call before the filter does, so it works out the filter's verdict itself. */
#include "admin/author/trace.h"

#include "base/list.h"
#include "wire/filter.h"

#include <errno.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    MOST_NAMES = 1000,
};

struct tracer {
    const struct sock_fprog *filter;
    long own_filters; /* a container may have put one on this process already */
    struct arena arena;
    struct list named;
};

bool trace_attach(pid_t child)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;
    return ptrace(PTRACE_SEIZE, child, 0L, options) == 0;
}

/* The last number on that line of /proc/THREAD/status, or -1. */
static long status_number(pid_t thread, const char *key)
{
    char line[256];
    long number = -1;
    snprintf(line, sizeof line, "/proc/%d/status", thread);
    FILE *status = fopen(line, "re");
    if (!status)
        return -1;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0 && strrchr(line, '\t'))
            number = strtol(strrchr(line, '\t'), NULL, 10);
    fclose(status);
    return number;
}

static long filter_count(pid_t thread)
{
    long count = status_number(thread, "Seccomp_filters:");
    return count >= 0 ? count : status_number(thread, "Seccomp:");
}

/* The programs that build the jail have no filter yet, and its first process is the loader. */
static bool belongs_to_plugin(const struct tracer *tracer, pid_t thread)
{
    return filter_count(thread) > tracer->own_filters && status_number(thread, "NSpid:") != 1;
}

static void name_denial(struct tracer *tracer, const struct seccomp_data *call, uint32_t verdict)
{
    char *known = seccomp_syscall_resolve_num_arch(call->arch, call->nr);
    char name[64];
    char line[160];
    snprintf(name, sizeof name, "system call %d", call->nr);
    if ((verdict & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
        snprintf(line, sizeof line, "%s, which fails with %s", known ? known : name,
                 strerrorname_np((int)(verdict & SECCOMP_RET_DATA)));
    else
        snprintf(line, sizeof line, "%s, which kills the process", known ? known : name);
    free(known);
    if (tracer->named.count == MOST_NAMES || list_contains(&tracer->named, line))
        return;
    list_append(&tracer->arena, &tracer->named, arena_format(&tracer->arena, "%s", line));
    fprintf(stderr, "switchboard: the filter denied %s\n", line);
}

static void judge(struct tracer *tracer, pid_t thread)
{
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) <= 0 ||
        info.op != PTRACE_SYSCALL_INFO_ENTRY)
        return;
    struct seccomp_data call = {.nr = (int)info.entry.nr, .arch = info.arch};
    memcpy(call.args, info.entry.args, sizeof call.args);
    uint32_t verdict = filter_evaluate(tracer->filter, &call);
    if (verdict != SECCOMP_RET_ALLOW && belongs_to_plugin(tracer, thread))
        name_denial(tracer, &call, verdict);
}

static void resume(struct tracer *tracer, pid_t thread, int status)
{
    int event = status >> 16;
    int signal_number = WSTOPSIG(status);
    if (signal_number == SYSCALL_STOP)
        judge(tracer, thread);
    bool is_job_control = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
    bool is_delivery = event == 0 && signal_number != SYSCALL_STOP;
    /* This fails only for a thread that has just been killed, whose end is reported next. */
    ptrace(is_job_control ? PTRACE_LISTEN : PTRACE_SYSCALL, thread, 0L,
           is_delivery ? (long)signal_number : 0L);
}

bool trace_follow(pid_t child, const struct sock_fprog *filter, int *status)
{
    struct tracer tracer = {.filter = filter, .own_filters = filter_count(getpid())};
    pid_t thread;
    do {
        thread = waitpid(-1, status, __WALL);
        if (thread > 0 && WIFSTOPPED(*status))
            resume(&tracer, thread, *status);
    } while (thread < 0 ? errno == EINTR : thread != child || WIFSTOPPED(*status));
    if (thread > 0 && tracer.named.count == 0)
        fputs("switchboard: the filter denied nothing\n", stderr);
    arena_free(&tracer.arena);
    return thread > 0;
}
