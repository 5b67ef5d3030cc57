#include "gateway/server/monitor_channel.h"

#include "gateway/journal.h"

#include <bsd/string.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

bool monitor_open_file(enum monitor_request_kind kind, const char *client, const char *plugin,
                       int *descriptor, struct problem *problem)
{
    struct monitor_request request = {.kind = kind};
    struct monitor_reply reply;

    strlcpy(request.client, client, sizeof request.client);
    strlcpy(request.plugin, plugin, sizeof request.plugin);
    if (!monitor_request_send(SERVER_FILES, &request, offsetof(struct monitor_request, variables),
                              NULL, 0) ||
        monitor_request_receive(SERVER_FILES, &reply, sizeof reply, descriptor, 1) != sizeof reply)
        journal_die("the monitor has ended");
    *problem = reply.problem;
    /* At the limit on open files the kernel drops the descriptor. That must not read as "no such
     * file". */
    if (reply.has_file && *descriptor < 0) {
        errno = EMFILE;
        return problem_set(problem, "the gateway cannot read its policy: %m");
    }
    return reply.is_done;
}

int monitor_start_program(const struct monitor_request *request, const int *streams)
{
    size_t size = offsetof(struct monitor_request, variables) + strlen(request->variables);
    int control[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, control) != 0)
        return -1;

    const int descriptors[START_DESCRIPTORS] = {streams[START_INPUT], streams[START_OUTPUT],
                                                streams[START_ERRORS], control[1]};
    bool is_sent =
        monitor_request_send(SERVER_STARTS, request, size, descriptors, START_DESCRIPTORS);

    close(control[1]);
    if (!is_sent)
        close(control[0]);
    return is_sent ? control[0] : -1;
}
