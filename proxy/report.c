#include "proxy/report.h"

#include "base/escape.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

/* The caller's stderr is shared, so it cannot be made non-blocking. */
static void tell(const struct reporter *reporter, const char *text)
{
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "%s: %s", reporter->subject.request.plugin, text);
    if (poll(&output, 1, 0) == 1)
        escape_write_line(STDERR_FILENO, "launcher: ", line);
}

static bool is_news(struct reporter *reporter, struct list *told, const char *key)
{
    if (told->count == REPORT_MAX_LINES || list_contains(told, key))
        return false;
    list_append(&reporter->arena, told, arena_format(&reporter->arena, "%s", key));
    return true;
}

static void record(const struct reporter *reporter, const char *key)
{
    struct stat status;
    char line[LINE_SIZE];
    if (reporter->denied < 0 || fstat(reporter->denied, &status) != 0 ||
        (status.st_size >= REPORT_MAX_FILE && ftruncate(reporter->denied, 0) != 0))
        return;
    snprintf(line, sizeof line, "%lld %s %s", (long long)time(NULL),
             reporter->subject.request.profile, key);
    escape_write_line(reporter->denied, "", line);
}

void report_denial(struct reporter *reporter, const struct destination *destination,
                   const char *reason, const char *sentence)
{
    char host[DESTINATION_TEXT_SIZE];
    char text[LINE_SIZE / 2];
    snprintf(text, sizeof text, "%s %s", reason, destination_format(destination, 0, host));
    if (!is_news(reporter, &reporter->denials, text))
        return;
    record(reporter, text);
    audit_send(reporter->audit, &reporter->subject, LOG_WARNING, "denied", text);
    snprintf(text, sizeof text, "denied %s: %s", host, sentence);
    tell(reporter, text);
    if (reporter->denials.count == REPORT_MAX_LINES) {
        static const char muted[] = "further denials in this launch are not reported";
        audit_send(reporter->audit, &reporter->subject, LOG_WARNING, "denied", muted);
        tell(reporter, muted);
    }
}

void report_notice(struct reporter *reporter, const char *format, ...)
{
    char text[LINE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (is_news(reporter, &reporter->notices, text))
        tell(reporter, text);
}
