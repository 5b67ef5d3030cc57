#include "chatserver-shim/verdict.h"

#include "chatserver-shim/error.h"
#include "lib/base/problem.h"

#include <signal.h>
#include <string.h>

/* Copies what follows the launcher's prefix on the last line of stderr. The plugin may have left a
 * line unfinished, so the last prefix counts. */
static void copy_last_line(char *text, size_t size, const char *errors)
{
    size_t length = strlen(errors);
    while (length > 0 && errors[length - 1] == '\n')
        length--;
    const char *newline = memrchr(errors, '\n', length);
    const char *found = "";
    for (const char *next = newline ? newline : errors; (next = strstr(next, LAUNCHER_PREFIX));)
        found = next += strlen(LAUNCHER_PREFIX);
    snprintf(text, size, "%.*s", (int)strcspn(found, "\n"), found);
}

/* Cuts a tag such as " [limit]" off the text, and makes it the verdict's kind. */
static bool cut_tag(struct verdict *verdict)
{
    char *start = strrchr(verdict->text, ' ');
    for (enum verdict_kind kind = 0; start && kind < VERDICT_KIND_COUNT; kind++) {
        char tag[32];
        snprintf(tag, sizeof(tag), " [%s]", verdict_kind_name(kind));
        if (strcmp(start, tag) == 0) {
            *start = '\0';
            verdict->kind = kind;
            return true;
        }
    }
    return false;
}

/* For a command such as ssh, which carries only stderr and the exit code. With the launcher's own
 * codes, the last line is the launcher's. With any other, the plugin may have written it. */
static void infer_from_stderr(struct verdict *verdict, const char *errors)
{
    copy_last_line(verdict->text, sizeof(verdict->text), errors);
    bool is_tagged = cut_tag(verdict);
    switch (verdict->exit_code) {
    case -1: /* The host reaped the child, so there is no exit code to confirm a tag. */
        verdict->kind = !is_tagged && *verdict->text ? VERDICT_REFUSED : VERDICT_KILLED;
        break;
    case EXIT_REFUSED:
    case EXIT_CANNOT_LOAD:
    case EXIT_NO_SUCH_PLUGIN:
        if (!is_tagged || verdict->kind == VERDICT_LIMIT || verdict->kind == VERDICT_FORBIDDEN)
            verdict->kind = VERDICT_REFUSED;
        break;
    case EXIT_TIMED_OUT:
    case EXIT_SIGNAL_BASE + SIGKILL:
        break;
    case EXIT_SIGNAL_BASE + SIGSYS:
        if (!is_tagged)
            verdict->kind = VERDICT_FORBIDDEN;
        break;
    default:
        verdict->kind = VERDICT_KILLED;
    }
}

static void find_verdict(struct verdict *verdict, const struct shim_child_end *end,
                         const char *errors)
{
    if (!verdict_parse(end->verdict_line, verdict)) {
        *verdict = (struct verdict){.kind = VERDICT_KILLED, .exit_code = end->exit_code};
        /* A launcher that owes a line and exits without one has refused before any plugin ran. */
        if (!end->owes_verdict || end->exit_code == EXIT_REFUSED)
            infer_from_stderr(verdict, errors);
    } else if (verdict->kind == VERDICT_UNLOADABLE && strstr(errors, LAUNCHER_PREFIX)) {
        copy_last_line(verdict->text, sizeof(verdict->text), errors);
    }
}

static enum chatshim_status status_of(enum verdict_kind kind, bool has_written)
{
    switch (kind) {
    case VERDICT_REFUSED:
    case VERDICT_UNLOADABLE:
        return has_written ? CHATSHIM_CRASH : CHATSHIM_REFUSED;
    case VERDICT_LIMIT:
        return CHATSHIM_LIMIT;
    case VERDICT_FORBIDDEN:
        return CHATSHIM_FORBIDDEN;
    default:
        return CHATSHIM_CRASH;
    }
}

void shim_verdict(struct chatshim_error *error, const struct shim_child_end *end,
                  const char *errors, bool has_written)
{
    struct verdict verdict;
    find_verdict(&verdict, end, errors);
    enum chatshim_status status = status_of(verdict.kind, has_written);
    int exit_code = verdict.exit_code;
    bool is_signal = verdict.kind != VERDICT_EXITED && exit_code > EXIT_SIGNAL_BASE;
    const char *signal_name = is_signal ? sigabbrev_np(exit_code - EXIT_SIGNAL_BASE) : NULL;

    if (status != CHATSHIM_CRASH && *verdict.text)
        shim_error(error, status, "%s", verdict.text);
    else if (status == CHATSHIM_FORBIDDEN)
        shim_error(error, status, "the plugin was killed for a forbidden system call");
    else if (status == CHATSHIM_REFUSED)
        shim_error(error, status, "the plugin did not start (exit code %d)", exit_code);
    else if (signal_name)
        shim_error(error, status, "the plugin was killed by SIG%s", signal_name);
    else if (exit_code >= 0)
        shim_error(error, status, "the plugin exited with code %d", exit_code);
    else
        shim_error(error, status, "the plugin ended");
    error->exit_code = exit_code;
}
