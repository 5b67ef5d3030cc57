#include "gateway/journal.h"
#include "gateway/server/jail.h"

enum {
    LONGEST_STDERR_LINE = 800,
    STDERR_LINES_PER_SECOND = 100,
};

void jail_log(const struct jail *jail, const char *text)
{
    journal_write("plugin=%s instance=%s: %s", jail->user_plugin->plugin,
                  jail->user_plugin->user->instance, text);
}

void jail_debug(const struct jail *jail, const char *event, const char *reason)
{
    journal_debug("plugin=%s instance=%s: %s: %s", jail->user_plugin->plugin,
                  jail->user_plugin->user->instance, event, reason);
}

/* The word "stderr" comes before any text of the plugin's. So nothing that a plugin writes can pass
 * for a line of jail_log, which is where the launcher's verdict goes. */
void jail_flush_stderr(struct jail *jail)
{
    if (jail->stderr_line.length > 0 && jail->stderr_lines++ < STDERR_LINES_PER_SECOND)
        journal_write("plugin=%s instance=%s stderr: %s", jail->user_plugin->plugin,
                      jail->user_plugin->user->instance, jail->stderr_line.bytes);
    buffer_free(&jail->stderr_line);
}

void jail_log_stderr(struct jail *jail, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && jail->stderr_lines <= STDERR_LINES_PER_SECOND; i++) {
        if (bytes[i] != '\n' && bytes[i] != '\0')
            buffer_add(&jail->stderr_line, &bytes[i], 1);
        if (bytes[i] == '\n' || jail->stderr_line.length >= LONGEST_STDERR_LINE)
            jail_flush_stderr(jail);
    }
}

void jail_reset_stderr_limit(struct jail *jail)
{
    if (jail->stderr_lines > STDERR_LINES_PER_SECOND)
        jail_log(jail, "(more of its stderr was dropped)");
    jail->stderr_lines = 0;
}
