/* Waiting, cancellation and progress in long calls. A handler on the serving thread reads the
 * client's input whenever it calls mcp_wait or mcp_cancelled. For a handler on a worker thread, the
 * serving thread reads the input and wakes the worker. */
#include "lib/base/clock.h"
#include "plugins/sdk/sdk.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sys/eventfd.h>

enum {
    FREE_PROGRESS_REPORTS = 100,
    PROGRESS_INTERVAL_MS = 100,
};

void sdk_wake(const struct mcp_call *call)
{
    if (call->wake >= 0)
        (void)eventfd_write(call->wake, 1);
}

bool sdk_poll_call(struct mcp_call *call, int descriptor, short events, int milliseconds)
{
    struct sdk_session *session = call->session;
    struct sdk_connection *connection = &session->connection;
    bool listens = call->wake < 0 && !connection->input_ended && sdk_inbox_has_room(session);
    struct pollfd watched[] = {
        {.fd = descriptor, .events = events},
        {.fd = listens ? connection->input : call->wake, .events = POLLIN},
        {.fd = connection->output}, /* no events: only its closing is reported */
    };
    pthread_mutex_unlock(&session->lock);
    int error = poll(watched, 3, milliseconds) < 0 ? errno : 0;
    pthread_mutex_lock(&session->lock);
    if (error != 0 && error != EINTR)
        sdk_disconnect(connection, error);
    if (watched[1].revents && listens)
        sdk_inbox_receive(session);
    else if (watched[1].revents)
        (void)eventfd_read(call->wake, &(eventfd_t){0});
    if (watched[2].revents)
        sdk_disconnect(connection, EPIPE);
    call->is_cancelled |= connection->output_ended;
    return watched[0].revents;
}

static enum mcp_wait wait_for(struct mcp_call *call, int descriptor, short events, int milliseconds)
{
    int64_t deadline = clock_now_ms() + milliseconds;
    for (int left = milliseconds; !call->is_cancelled;) {
        bool is_ready = sdk_poll_call(call, descriptor, events, left);
        if (call->is_cancelled)
            break;
        if (is_ready)
            return MCP_READY;
        if (milliseconds >= 0) {
            left = (int)(deadline - clock_now_ms());
            if (left <= 0)
                return MCP_TIMED_OUT;
        }
    }
    return MCP_CANCELLED;
}

enum mcp_wait mcp_wait(struct mcp_call *call, int descriptor, short events, int milliseconds)
{
    pthread_mutex_lock(&call->session->lock);
    enum mcp_wait outcome = wait_for(call, descriptor, events, milliseconds);
    pthread_mutex_unlock(&call->session->lock);
    return outcome;
}

bool mcp_cancelled(struct mcp_call *call)
{
    return mcp_wait(call, -1, 0, 0) == MCP_CANCELLED;
}

/* MCP wants progress to grow with each report, and reports not to flood the client. */
static bool is_worth_reporting(const struct mcp_call *call, double done, double total)
{
    if (call->progress_count > 0 && done <= call->progress)
        return false;
    return call->progress_count < FREE_PROGRESS_REPORTS || done == total ||
           clock_now_ms() - call->progress_time >= PROGRESS_INTERVAL_MS;
}

void mcp_progress(struct mcp_call *call, double done, double total, const char *message)
{
    json_t *token = json_object_get(call->meta, "progressToken");
    if (!sdk_is_id(token) || !isfinite(done) || !is_worth_reporting(call, done, total))
        return;
    call->progress = done;
    call->progress_count++;
    call->progress_time = clock_now_ms();
    pthread_mutex_lock(&call->session->lock);
    if (!call->is_cancelled)
        sdk_notify(call->session, NOTIFY_PROGRESS,
                   json_pack("{s:O, s:f, s:o*, s:o*}", "progressToken", token, "progress", done,
                             "total", total > 0 ? json_real(total) : NULL, "message",
                             sdk_utf8_string(message)));
    pthread_mutex_unlock(&call->session->lock);
}
