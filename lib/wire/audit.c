#include "lib/wire/audit.h"

#include "lib/base/escape.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

/* The C library's syslog() blocks while the daemon's queue is full. */
int audit_connect(void)
{
    static const struct sockaddr_un address = {AF_UNIX, "/dev/log"};
    static const int types[] = {SOCK_DGRAM, SOCK_STREAM};

    for (size_t i = 0; i < COUNT(types); i++) {
        int log = socket(AF_UNIX, types[i] | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

        if (log < 0 || connect(log, (const struct sockaddr *)&address, sizeof address) == 0)
            return log;
        close(log);
    }
    return -1;
}

void audit_prefix(const struct request *request, char prefix[AUDIT_PREFIX_SIZE])
{
    if (request->plugin[0] == '\0')
        snprintf(prefix, AUDIT_PREFIX_SIZE, "launcher: ");
    else if (request->instance[0] == '\0')
        snprintf(prefix, AUDIT_PREFIX_SIZE, "launcher: %s: ", request->plugin);
    else
        snprintf(prefix, AUDIT_PREFIX_SIZE, "launcher: %s/%s: ", request->plugin,
                 request->instance);
}

static const char *or_dash(const char *name)
{
    return name[0] == '\0' ? "-" : name;
}

void audit_send(int socket, const struct audit_subject *subject, int level, const char *event,
                const char *cause)
{
    char text[LINE_SIZE];
    char line[LINE_SIZE];

    /* The cause may quote the caller, so it comes last, where it cannot pose as another field. */
    snprintf(text, sizeof text,
             "<%d>launcher[%d]: %s caller=%s uid=%u profile=%s plugin=%s instance=%s cause=%s",
             LOG_AUTHPRIV | level, subject->pid, event, or_dash(subject->caller_name),
             subject->caller_uid, or_dash(subject->request.profile),
             or_dash(subject->request.plugin), or_dash(subject->request.instance), cause);
    escape_string(line, sizeof line, text);
    send(socket, line, strlen(line), MSG_NOSIGNAL);
}

void audit_log(const struct audit_subject *subject, int level, const char *event, const char *cause)
{
    int log = audit_connect();

    if (log < 0)
        return;
    audit_send(log, subject, level, event, cause);
    close(log);
}
