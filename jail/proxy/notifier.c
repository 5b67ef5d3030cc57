#include "jail/proxy/notifier.h"

#include "lib/base/escape.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

/* The caller's stderr is shared, so it cannot be made non-blocking. */
static void tell(const struct notifier *notifier, const char *text)
{
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    char prefix[AUDIT_PREFIX_SIZE];
    audit_prefix(&notifier->subject.request, prefix);
    if (poll(&output, 1, 0) == 1)
        escape_write_line(STDERR_FILENO, prefix, text);
}

static bool is_news(struct notifier *notifier, struct list *told, size_t most, const char *key)
{
    if (told->count == most || list_contains(told, key))
        return false;
    list_append(&notifier->arena, told, arena_format(&notifier->arena, "%s", key));
    return true;
}

static void list_denial(const struct notifier *notifier, const char *key)
{
    char line[LINE_SIZE];
    if (notifier->denied < 0)
        return;
    snprintf(line, sizeof line, "%lld %s %s", (long long)time(NULL),
             notifier->subject.request.profile, key);
    escape_write_line(notifier->denied, "", line);
}

/* Once in a launch, the record is told that lines of this kind are missing from it. */
static bool has_room(struct notifier *notifier, enum share_kind kind, const char *event)
{
    if (record_share_check(&notifier->share, kind) == SHARE_HAS_ROOM)
        return true;
    if (!notifier->has_met_share[kind])
        RECORD(&notifier->record, event,
               {"cause", "the user's share of the record is spent, so hosts are left out", 0});
    notifier->has_met_share[kind] = true;
    return false;
}

void notifier_tell_denial(struct notifier *notifier, const struct destination *destination,
                          const char *reason, const char *sentence)
{
    char host[DESTINATION_TEXT_SIZE];
    char text[LINE_SIZE / 2];
    snprintf(text, sizeof text, "%s %s", reason, destination_format(destination, 0, host));
    if (!is_news(notifier, &notifier->denials, NOTIFIER_MAX_LINES, text))
        return;
    if (has_room(notifier, SHARE_REFUSALS, "denied")) {
        list_denial(notifier, text);
        size_t size = RECORD(&notifier->record, "denied", {"host", host, 0}, {"reason", reason, 0});
        record_share_charge(&notifier->share, SHARE_REFUSALS, size);
    }
    audit_send(notifier->audit, &notifier->subject, LOG_WARNING, "denied", text);
    snprintf(text, sizeof text, "denied %s: %s", host, sentence);
    tell(notifier, text);
    if (notifier->denials.count == NOTIFIER_MAX_LINES) {
        static const char muted[] = "further denials in this launch are not reported";
        audit_send(notifier->audit, &notifier->subject, LOG_WARNING, "denied", muted);
        RECORD(&notifier->record, "denied", {"cause", muted, 0});
        tell(notifier, muted);
    }
}

void notifier_tell_contact(struct notifier *notifier, const struct destination *destination)
{
    char host[DESTINATION_TEXT_SIZE];
    destination_format(destination, 0, host);
    if (!is_news(notifier, &notifier->contacts, NOTIFIER_MAX_CONTACTS, host))
        return;
    if (has_room(notifier, SHARE_ACTIVITY, "contacted"))
        record_share_charge(&notifier->share, SHARE_ACTIVITY,
                            RECORD(&notifier->record, "contacted", {"host", host, 0}));
    if (notifier->contacts.count == NOTIFIER_MAX_CONTACTS)
        RECORD(&notifier->record, "contacted",
               {"cause", "further hosts in this launch are not recorded", 0});
}

void notifier_tell(struct notifier *notifier, const char *format, ...)
{
    char text[LINE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (is_news(notifier, &notifier->notifications, NOTIFIER_MAX_LINES, text))
        tell(notifier, text);
}
