#include "chatserver-shim/verdict.h"

#include "chatserver-shim/text.h"
#include "lib/base/problem.h"
#include "lib/base/reason.h"

#include <signal.h>
#include <string.h>

/* The launcher writes last, but the plugin may have left its own line unfinished. */
static void copy_launcher_line(char *line, size_t size, const char *errors)
{
    size_t length = strlen(errors);
    while (length > 0 && errors[length - 1] == '\n')
        length--;
    const char *newline = memrchr(errors, '\n', length);
    const char *found = strstr(newline ? newline + 1 : errors, LAUNCHER_PREFIX);
    found = found ? found + strlen(LAUNCHER_PREFIX) : "";
    snprintf(line, size, "%.*s", (int)strcspn(found, "\n"), found);
}

/* Cuts the tag off the line, if it ends with it. */
static bool take_tag(char *line, const char *tag)
{
    size_t length = strlen(line);
    if (length < strlen(tag) || strcmp(line + length - strlen(tag), tag) != 0)
        return false;
    line[length - strlen(tag)] = '\0';
    return true;
}

static enum chatshim_status classify(int exit_code, char *line, bool spoke)
{
    bool met_limit = take_tag(line, REASON_LIMIT);
    bool was_forbidden = take_tag(line, REASON_FORBIDDEN);
    switch (exit_code) {
    case -1: /* the host reaps children itself, and this kernel then forgets the exit code */
        if (met_limit || was_forbidden)
            return met_limit ? CHATSHIM_LIMIT : CHATSHIM_FORBIDDEN;
        return *line && !spoke ? CHATSHIM_REFUSED : CHATSHIM_CRASH;
    case EXIT_TIMED_OUT:
        return *line ? CHATSHIM_LIMIT : CHATSHIM_CRASH;
    case EXIT_REFUSED:
    case EXIT_CANNOT_LOAD:
    case EXIT_NO_SUCH_PLUGIN:
        return spoke ? CHATSHIM_CRASH : CHATSHIM_REFUSED;
    case EXIT_SIGNAL_BASE + SIGKILL:
        return met_limit ? CHATSHIM_LIMIT : CHATSHIM_CRASH;
    case EXIT_SIGNAL_BASE + SIGSYS:
        return CHATSHIM_FORBIDDEN;
    default:
        return CHATSHIM_CRASH;
    }
}

void shim_verdict(struct chatshim_error *error, int exit_code, const char *errors, bool spoke)
{
    char line[sizeof(error->message)];
    copy_launcher_line(line, sizeof(line), errors);
    enum chatshim_status status = classify(exit_code, line, spoke);
    const char *signal_name =
        exit_code > EXIT_SIGNAL_BASE ? sigabbrev_np(exit_code - EXIT_SIGNAL_BASE) : NULL;

    if (status != CHATSHIM_CRASH && *line)
        shim_error(error, status, "%s", line);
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
