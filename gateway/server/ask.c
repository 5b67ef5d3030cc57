#include "gateway/server/ask.h"

#include "gateway/journal.h"

#include <bsd/string.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

bool ask_to_open(enum errand_kind kind, const char *name, int *descriptor, struct problem *problem)
{
    struct errand errand = {.kind = kind};
    struct errand_answer answer;
    bool names_plugin = kind == ERRAND_OPEN_MANIFEST || kind == ERRAND_OPEN_PINS;

    strlcpy(names_plugin ? errand.plugin : errand.client, name, NAME_SIZE);
    if (!errand_send(SERVER_FILES, &errand, offsetof(struct errand, variables), NULL, 0) ||
        errand_receive(SERVER_FILES, &answer, sizeof answer, descriptor, 1) != sizeof answer)
        journal_die("the monitor has ended");
    *problem = answer.problem;
    /* The kernel drops a descriptor for which there is no room. The file is not missing then. */
    if (answer.has_file && *descriptor < 0) {
        errno = EMFILE;
        return problem_set(problem, "the gateway cannot read its policy: %m");
    }
    return answer.is_done;
}

int ask_to_start(const struct errand *errand, const int *streams)
{
    size_t size = offsetof(struct errand, variables) + strlen(errand->variables);
    int control[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, control) != 0)
        return -1;

    const int descriptors[START_DESCRIPTORS] = {streams[START_INPUT], streams[START_OUTPUT],
                                                streams[START_ERRORS], control[1]};
    bool is_sent = errand_send(SERVER_STARTS, errand, size, descriptors, START_DESCRIPTORS);

    close(control[1]);
    if (!is_sent)
        close(control[0]);
    return is_sent ? control[0] : -1;
}
