/* Calls that run side by side, each on a thread that ends with it. */
#include "plugins/sdk/sdk.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct assignment {
    struct sdk_session *session;
    struct sdk_queued *queued;
    int wake;
    sem_t taken;
};

static void *run_worker(void *given)
{
    struct assignment *assignment = given;
    struct sdk_session *session = assignment->session;
    struct sdk_queued *queued = assignment->queued;
    int wake = assignment->wake;
    pthread_mutex_lock(&session->lock);
    sem_post(&assignment->taken);

    json_t *reply = sdk_answer(session, &queued->message, wake);
    if (reply)
        sdk_send(&session->connection, reply);
    sdk_queued_free(queued);
    close(wake);
    session->workers--;
    (void)eventfd_write(session->worker_ended, 1);
    pthread_mutex_unlock(&session->lock);
    return NULL;
}

/* This waits until the worker holds the lock. So the call is among the session's before the next
 * line is read, which may be its cancellation. */
bool sdk_worker_start(struct sdk_session *session, struct sdk_queued *queued)
{
    struct assignment assignment = {
        .session = session, .queued = queued, .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (assignment.wake < 0)
        return false;
    sem_init(&assignment.taken, 0, 0);
    pthread_t thread;
    bool is_started = pthread_create(&thread, NULL, run_worker, &assignment) == 0;
    if (is_started) {
        pthread_detach(thread);
        session->workers++;
        pthread_mutex_unlock(&session->lock);
        while (sem_wait(&assignment.taken) != 0)
            continue;
        pthread_mutex_lock(&session->lock);
    } else {
        close(assignment.wake);
    }
    sem_destroy(&assignment.taken);
    return is_started;
}

void sdk_workers_await(struct sdk_session *session)
{
    struct sdk_connection *connection = &session->connection;
    bool listens = !connection->input_ended && sdk_inbox_has_room(session);
    /* A worker that waits for an answer must learn that none can come. */
    for (struct mcp_call *call = LIST_FIRST(&session->calls); call && !listens;
         call = LIST_NEXT(call, link))
        sdk_wake(call);
    struct pollfd watched[] = {
        {.fd = session->worker_ended, .events = POLLIN},
        {.fd = listens ? connection->input : -1, .events = POLLIN},
    };
    pthread_mutex_unlock(&session->lock);
    int error = poll(watched, 2, -1) < 0 ? errno : 0;
    pthread_mutex_lock(&session->lock);
    if (error != 0 && error != EINTR)
        sdk_disconnect(connection, error);
    if (watched[0].revents)
        (void)eventfd_read(session->worker_ended, &(eventfd_t){0});
    if (watched[1].revents)
        sdk_inbox_receive(session);
}
