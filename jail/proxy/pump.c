#include "jail/proxy/transfer.h"

#include "jail/proxy/websocket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* splice moves a tunnel's bytes without copying them, but needs a pipe. Pipe buffers count against
 * a per-user quota, which all of the profile's jails share. So there is a small pool of pipes. A
 * tunnel borrows one only while its bytes are in it, and uses read and write if none is free. */
enum {
    PIPE_COUNT = 4,
    PIPE_SIZE = 256 * 1024,
    SPLICE_SIZE = 1024 * 1024, /* one of a pipe's slots holds many pages of a packet */
};

/* Waking up for each packet costs more than moving it. So after BULK_SIZE bytes a tunnel waits for
 * BATCH_SIZE bytes at a time, until a batch takes longer than BATCH_MS to arrive. */
enum {
    BULK_SIZE = 1024 * 1024,
    BATCH_SIZE = 256 * 1024,
    BATCH_MS = 2,
};

struct pump {
    struct connection *from;
    struct connection *to;
    size_t flowed;
    enum pump_result result;
};

struct pipe {
    int ends[2];
    bool is_open;
    bool is_lent;
};

static struct pipe *borrow_pipe(void)
{
    static struct pipe pipes[PIPE_COUNT];
    for (struct pipe *pipe = pipes; pipe < pipes + PIPE_COUNT; pipe++) {
        if (pipe->is_lent)
            continue;
        if (!pipe->is_open) {
            if (pipe2(pipe->ends, O_NONBLOCK | O_CLOEXEC) != 0)
                return NULL;
            fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_SIZE);
        }
        pipe->is_open = pipe->is_lent = true;
        return pipe;
    }
    return NULL;
}

/* A pipe that could not be emptied is closed, or its bytes would reach another tunnel. */
static bool empty_pipe(struct pipe *pipe, size_t length, int socket)
{
    while (length > 0) {
        const ssize_t moved = splice(pipe->ends[0], NULL, socket, NULL, length, SPLICE_F_NONBLOCK);
        if (moved > 0) {
            length -= (size_t)moved;
        } else if (moved == 0 || errno != EAGAIN || !fiber_wait(socket, POLLOUT, NO_DEADLINE)) {
            close(pipe->ends[0]);
            close(pipe->ends[1]);
            pipe->is_open = false;
            return false;
        }
    }
    return true;
}

static void set_low_water(int socket, int bytes)
{
    setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

static bool await_input(struct pump *pump)
{
    const int socket = pump->from->socket;
    if (pump->flowed >= BULK_SIZE) {
        set_low_water(socket, BATCH_SIZE);
        const bool is_full = fiber_wait(socket, POLLIN, fiber_deadline(BATCH_MS));
        set_low_water(socket, 1);
        if (is_full)
            return true;
        pump->flowed = 0;
    }
    return fiber_wait(socket, POLLIN, NO_DEADLINE);
}

/* Each of these two moves one batch, and says whether to go on. */

static bool splice_some(struct pump *pump, struct pipe *pipe)
{
    const ssize_t length =
        splice(pump->from->socket, NULL, pipe->ends[1], NULL, SPLICE_SIZE, SPLICE_F_NONBLOCK);
    const bool is_sent = length > 0 && empty_pipe(pipe, (size_t)length, pump->to->socket);
    pipe->is_lent = false;
    if (length > 0 && !is_sent) {
        pump->result = PUMP_CANNOT_WRITE;
        return false;
    }
    pump->result = length == 0 ? PUMP_ENDED : PUMP_CANNOT_READ;
    pump->flowed += is_sent ? (size_t)length : 0;
    return (is_sent || (length < 0 && errno == EAGAIN)) && await_input(pump);
}

static bool copy_some(struct pump *pump)
{
    struct connection *from = pump->from;
    if (connection_unread_length(from) == 0 && !connection_fill(from, NO_DEADLINE)) {
        pump->result = from->is_at_end ? PUMP_ENDED : PUMP_CANNOT_READ;
        return false;
    }
    pump->result = PUMP_CANNOT_WRITE;
    const bool is_sent =
        connection_write(pump->to, connection_unread(from), connection_unread_length(from));
    from->start = from->end;
    return is_sent;
}

/* When TCP urgent data is next, splice moves nothing although poll reports input, so we would
 * spin. */
static bool may_splice(const struct connection *from, const struct connection *to)
{
    return !from->tls && !to->tls && connection_unread_length(from) == 0 &&
           sockatmark(from->socket) == 0;
}

enum pump_result pump_bytes(struct connection *from, struct connection *to)
{
    struct pump pump = {.from = from, .to = to};
    for (;;) {
        struct pipe *pipe = may_splice(from, to) ? borrow_pipe() : NULL;
        if (!(pipe ? splice_some(&pump, pipe) : copy_some(&pump)))
            return pump.result;
    }
}

enum pump_result pump_frames(struct connection *from, struct connection *to,
                             const struct scrub_table *table)
{
    struct websocket websocket = {.scrubber.table = table};
    struct buffer frames = {0};
    bool is_sent = true;
    size_t used;
    while (websocket_scrub(&websocket, connection_unread(from), connection_unread_length(from),
                           &used, &frames)) {
        from->start += used;
        is_sent = connection_write(to, frames.bytes, frames.length);
        frames.length = 0;
        if (!is_sent || !connection_fill(from, NO_DEADLINE))
            break;
    }
    scrub_free(&websocket.scrubber);
    buffer_free(&frames);
    return !is_sent ? PUMP_CANNOT_WRITE : from->is_at_end ? PUMP_ENDED : PUMP_CANNOT_READ;
}
