#include "launcher/supervisor/outcome.h"

#include "launcher/cures.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

/* What bwrap's complaints mean. The first match decides. */
static const struct {
    const char *words;
    const char *cure;
} diagnoses[] = {
    {"Unknown option", "upgrade the package bubblewrap to 0.8 or later"},
    {"mount proc",
     "a container's masked /proc, or AppArmor, stops bwrap; run 'switchboard doctor'"},
    {"namespace", CURE_USER_NAMESPACES},
    {"uid map", CURE_USER_NAMESPACES},
    {"user ns", CURE_USER_NAMESPACES},
    {"RTM_NEWADDR", CURE_USER_NAMESPACES},
    {"/ slave", CURE_USER_NAMESPACES},
    {"", "run 'switchboard doctor'"},
};

__attribute__((format(printf, 4, 5))) static void set(struct outcome *outcome, int exit_code,
                                                      bool is_news, const char *format, ...)
{
    va_list arguments;

    outcome->exit_code = exit_code;
    outcome->is_news = is_news;
    va_start(arguments, format);
    vsnprintf(outcome->text, sizeof outcome->text, format, arguments);
    va_end(arguments);
}

static void judge_unbuilt(const struct report *report, struct outcome *outcome)
{
    int status = report->jail_status;
    size_t row = 0;

    while (strstr(report->failure, diagnoses[row].words) == NULL)
        row++;
    /* A failure of the launcher's child comes with its cure. */
    if (diagnoses[row].words[0] == '\0' && strstr(report->failure, "; ") != NULL)
        set(outcome, EXIT_REFUSED, true, "%s", report->failure);
    else if (report->failure[0] != '\0')
        set(outcome, EXIT_REFUSED, true, "the jail could not be built: %s; %s", report->failure,
            diagnoses[row].cure);
    else
        set(outcome, EXIT_REFUSED, true,
            "the jail could not be built: its set-up ended with %s %d; %s",
            WIFSIGNALED(status) ? "signal" : "code",
            WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), diagnoses[row].cure);
}

static void judge_signal(const struct report *report, int number, struct outcome *outcome)
{
    int code = EXIT_SIGNAL_BASE + number;

    if (number == SIGSYS)
        set(outcome, code, true,
            "the plugin was killed for a forbidden system call; 'switchboard "
            "try --trace' names it");
    else if (report->ending == ENDING_CALLER_GONE)
        set(outcome, code, false, "the caller ended, so the plugin was stopped by signal %d",
            number);
    else if (report->ending == ENDING_SIGNAL && report->fatal_signal == 0 && !report->was_cut_short)
        set(outcome, code, true, "the plugin ignored signal %d for %d s, and was killed",
            report->passed_signal, WATCH_GRACE_MS / 1000);
    else
        set(outcome, code, report->ending != ENDING_SIGNAL,
            "the plugin was killed by signal %d (%s)", number,
            sigdescr_np(number) == NULL ? "real-time" : sigdescr_np(number));
}

void outcome_judge(const struct report *report, bool was_out_of_memory, struct outcome *outcome)
{
    bool ended_otherwise =
        report->exit_code >= 0 || (report->fatal_signal != 0 && report->fatal_signal != SIGKILL);

    if (report->failure_code != 0)
        set(outcome, report->failure_code, true, "%s", report->failure);
    else if (report->ending == ENDING_STARTUP)
        set(outcome, EXIT_TIMED_OUT, true,
            "the plugin did not start within its start-up limit of %g s; raise 'startup' in "
            "[limits]",
            (double)report->startup_ms / 1000);
    else if (report->ending == ENDING_LIFETIME)
        set(outcome, EXIT_TIMED_OUT, true,
            "the plugin was stopped at its lifetime limit of %g s; raise 'lifetime' in [limits]",
            (double)report->lifetime_ms / 1000);
    else if (was_out_of_memory && !ended_otherwise)
        set(outcome, EXIT_SIGNAL_BASE + SIGKILL, true,
            "the plugin was killed at its memory limit; raise 'memory' in [limits]");
    else if (report->exit_code == EXIT_CANNOT_LOAD && !report->has_entered)
        set(outcome, report->exit_code, false, "the plugin could not be loaded");
    else if (report->exit_code >= 0)
        set(outcome, report->exit_code, false, "the plugin exited%s",
            report->ending == ENDING_CALLER_GONE ? " after its caller ended" : "");
    else if (report->fatal_signal != 0)
        judge_signal(report, report->fatal_signal, outcome);
    else if (report->was_cut_short && report->ending == ENDING_SIGNAL)
        judge_signal(report, report->passed_signal, outcome);
    else if (report->was_confined || report->was_cut_short)
        judge_signal(report, SIGKILL, outcome);
    else
        judge_unbuilt(report, outcome);
}
