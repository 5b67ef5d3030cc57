#include "admin/admin_launch/admin_launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* One direction: what has been read, and how much of it is written. */
struct flow {
    int from; /* -1 after its end */
    int to;
    char bytes[16384];
    size_t length;
    size_t written;
};

static struct pollfd next_step(const struct flow *flow)
{
    if (flow->written < flow->length)
        return (struct pollfd){.fd = flow->to, .events = POLLOUT};
    return (struct pollfd){.fd = flow->from, .events = POLLIN};
}

static void copy_once(struct flow *flow)
{
    bool is_writing = flow->written < flow->length;
    ssize_t count = is_writing
                        ? write(flow->to, flow->bytes + flow->written, flow->length - flow->written)
                        : read(flow->from, flow->bytes, sizeof flow->bytes);

    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    if (count > 0 && is_writing) {
        flow->written += (size_t)count;
        return;
    }
    flow->written = 0;
    flow->length = count > 0 ? (size_t)count : 0;
    if (count <= 0) {
        flow->from = -1;
        shutdown(flow->to, SHUT_WR);
    }
}

void admin_launch_copy(int near_input, int near_output, int far, void (*interrupted)(int far))
{
    struct flow inward = {.from = near_input, .to = far};
    struct flow outward = {.from = far, .to = near_output};

    fcntl(far, F_SETFL, O_NONBLOCK);
    while (outward.from >= 0) {
        struct pollfd steps[] = {next_step(&inward), next_step(&outward)};

        if (poll(steps, COUNT(steps), -1) < 0 && interrupted != NULL)
            interrupted(far);
        if (steps[0].revents != 0)
            copy_once(&inward);
        if (steps[1].revents != 0)
            copy_once(&outward);
    }
}
