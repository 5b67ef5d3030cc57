/* A tracer sees each call before the filter does, so it works out the filter's verdict itself. */
#include "admin/author/trace.h"

#include "admin/author/tracee.h"
#include "admin/parser/backtrace.h"
#include "lib/wire/filter.h"

#include <errno.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    MOST_NAMES = 1000,
    MOST_BACKTRACES = 10,
};

struct tracer {
    const struct trace_options *options;
    struct arena arena;
    struct list named;
    struct file_watch *files;
    unsigned backtrace_count;
};

bool trace_attach(pid_t child)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;
    return ptrace(PTRACE_SEIZE, child, 0L, options) == 0;
}

static void print_backtrace(struct tracer *tracer, pid_t thread, const char *occasion)
{
    if (tracer->options->gives_backtraces && tracer->backtrace_count++ < MOST_BACKTRACES)
        backtrace_print(thread, occasion);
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

static void judge_call(struct tracer *tracer, pid_t thread)
{
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) <= 0)
        return;
    if (info.op == PTRACE_SYSCALL_INFO_EXIT)
        file_watch_leave(tracer->files, thread, info.exit.is_error ? (int)-info.exit.rval : 0);
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY)
        return;
    struct seccomp_data call = {.nr = (int)info.entry.nr, .arch = info.arch};
    memcpy(call.args, info.entry.args, sizeof call.args);
    file_watch_enter(tracer->files, thread, &call);
    uint32_t verdict = filter_evaluate(tracer->options->filter, &call);
    if (verdict == SECCOMP_RET_ALLOW || !tracee_is_plugins(thread))
        return;
    name_denial(tracer, &call, verdict);
    if ((verdict & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ERRNO)
        print_backtrace(tracer, thread, "made that call");
}

/* Runtimes such as Java's fault on purpose, and handle it. */
static void judge_signal(struct tracer *tracer, pid_t thread, int number)
{
    bool is_crash = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
                    number == SIGABRT || number == SIGTRAP;
    if (!is_crash || tracee_survives(thread, number) || !tracee_is_plugins(thread))
        return;
    char occasion[64];
    snprintf(occasion, sizeof occasion, "crashed with SIG%s", sigabbrev_np(number));
    print_backtrace(tracer, thread, occasion);
}

static void resume(struct tracer *tracer, pid_t thread, int status)
{
    int event = status >> 16;
    int signal_number = WSTOPSIG(status);
    bool is_job_control = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
    bool is_delivery = event == 0 && signal_number != SYSCALL_STOP;
    if (signal_number == SYSCALL_STOP)
        judge_call(tracer, thread);
    if (is_delivery)
        judge_signal(tracer, thread, signal_number);
    enum __ptrace_request go_on = tracer->options->filter ? PTRACE_SYSCALL : PTRACE_CONT;
    /* This fails only for a thread that has just been killed, whose end is reported next. */
    ptrace(is_job_control ? PTRACE_LISTEN : go_on, thread, 0L,
           is_delivery ? (long)signal_number : 0L);
}

bool trace_follow(pid_t child, const struct trace_options *options, int *status)
{
    struct tracer tracer = {.options = options};
    pid_t thread;
    tracer.files = file_watch_begin(&tracer.arena);
    do {
        thread = waitpid(-1, status, __WALL);
        if (thread > 0 && WIFSTOPPED(*status))
            resume(&tracer, thread, *status);
    } while (thread < 0 ? errno == EINTR : thread != child || WIFSTOPPED(*status));
    if (thread > 0 && options->filter) {
        file_watch_report(tracer.files, options->lists_every_file);
        if (tracer.named.count == 0)
            fputs("switchboard: the filter denied nothing\n", stderr);
    }
    arena_free(&tracer.arena);
    return thread > 0;
}
