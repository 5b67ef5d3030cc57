/* The launcher's process once root is gone. Its real UID is the caller's, so that the caller can
 * signal it, and its effective and saved UIDs are the profile's, so that it can signal the jail.
 * Neither user can trace it. If it dies, the kernel kills the jail. */
#include "jail/supervisor/supervisor.h"
#include "lib/policy/catalog.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

static bool was_out_of_memory(int events)
{
    char text[512] = "";

    if (events < 0 || pread(events, text, sizeof text - 1, 0) <= 0)
        return false;
    return strstr(text, "\noom_kill ") != NULL && strstr(text, "\noom_kill 0\n") == NULL;
}

static void announce(const struct handoff *handoff, bool has_run, const struct outcome *outcome)
{
    char cause[LINE_SIZE + 32];
    char news[LINE_SIZE + 32];

    snprintf(news, sizeof news, "%s%s", outcome->text, outcome->tag);
    snprintf(cause, sizeof cause, "%s (exit code %d)", outcome->text, outcome->exit_code);
    messages_record(handoff, outcome->is_news ? LOG_WARNING : LOG_INFO,
                    has_run ? "exit" : "refusal", cause, outcome->exit_code);
    if (outcome->is_news)
        messages_tell_caller(handoff, news);
    else if (handoff->subject.request.verbose)
        messages_tell_caller(handoff, cause);
}

/* The audit line comes first: the caller can make a write to stderr block. */
static int report_refusal(struct handoff *handoff)
{
    struct problem *refusal = &handoff->refusal;
    struct arena arena = {0};

    if (handoff->is_profile_unknown)
        catalog_refuse_unknown_profile(&arena, handoff->subject.request.profile, refusal);
    messages_record(handoff, LOG_WARNING, "refusal", refusal->text, refusal->exit_code);
    messages_tell_caller(handoff, refusal->text);
    return refusal->exit_code;
}

int main(void)
{
    struct handoff handoff;
    struct problem problem;
    struct history history;
    struct outcome outcome;

    if (!handoff_receive(&handoff, SLOT_STATUS, SLOT_CALLER_STDERR, &problem)) {
        escape_write_line(STDERR_FILENO, "launcher: ", problem.text);
        return problem.exit_code;
    }
    /* The record may have outgrown a limit on file size that the launcher could not raise. */
    signal(SIGXFSZ, SIG_IGN);
    if (handoff.refusal.exit_code != 0)
        return report_refusal(&handoff);
    if (!watch_jail(&handoff, &history, &problem)) {
        /* If the signal is not allowed, the builder ends for want of an answer. */
        shutdown(handoff.slots[SLOT_STATUS], SHUT_RDWR);
        kill(handoff.jail_pid, SIGKILL);
        waitpid(handoff.jail_pid, NULL, 0);
        history.failure_code = problem.exit_code;
        snprintf(history.failure, sizeof history.failure, "%s", problem.text);
    }
    history.was_out_of_memory |= was_out_of_memory(handoff.slots[SLOT_MEMORY_EVENTS]);
    outcome_judge(&history, &outcome);
    announce(&handoff, history.was_admitted, &outcome);
    return outcome.exit_code;
}
