/* Of the threads that wait on a session, one polls and processes for all, and the others sleep on
 * a condition. An event loop may process the same session meanwhile, so it can wake the poller. */
#include "chatserver-shim/session.h"

#include <poll.h>
#include <sys/eventfd.h>

void shim_wake_waiters(struct chatshim *session)
{
    if (session->polling && session->wake >= 0)
        eventfd_write(session->wake, 1);
    pthread_cond_broadcast(&session->changed);
}

static void wait_for_change(struct chatshim *session)
{
    if (session->polling) {
        pthread_cond_wait(&session->changed, &session->lock);
        return;
    }
    struct pollfd watched[] = {{session->poller, POLLIN, 0}, {session->wake, POLLIN, 0}};
    session->polling = true;
    pthread_mutex_unlock(&session->lock);
    poll(watched, 2, -1);
    pthread_mutex_lock(&session->lock);
    session->polling = false;
    eventfd_t count;
    if (watched[1].revents)
        eventfd_read(session->wake, &count);
    chatshim_process(session);
    pthread_cond_broadcast(&session->changed);
}

void shim_wait_for_end(struct chatshim *session)
{
    while (session->phase != SHIM_ENDED)
        wait_for_change(session);
}

static bool can_wait(struct chatshim *session, struct chatshim_error *error)
{
    if (session->processing)
        return shim_error(error, CHATSHIM_MISUSE, "the handler cannot block; use chatshim_send");
    if (session->wake < 0)
        session->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return session->wake >= 0 || shim_system_error(error, "wait for the plugin");
}

json_t *chatshim_server(struct chatshim *session, struct chatshim_error *error)
{
    json_t *server = NULL;
    pthread_mutex_lock(&session->lock);
    if (session->server || can_wait(session, error)) {
        while (session->phase < SHIM_READY)
            wait_for_change(session);
        server = json_deep_copy(session->server);
        if (!server && session->server)
            shim_memory_error(error);
        else if (!server && error)
            *error = session->failure;
    }
    pthread_mutex_unlock(&session->lock);
    return server;
}

static json_t *request_and_wait(struct chatshim *session, const char *method, const json_t *params,
                                int timeout_ms, bool wants_all_pages, struct chatshim_error *error)
{
    struct shim_waiter waiter = {.error = error};
    pthread_mutex_lock(&session->lock);
    struct shim_request *request =
        can_wait(session, error) ? shim_request_add(session, method, params, timeout_ms, error)
                                 : NULL;
    if (request) {
        request->waiter = &waiter;
        request->gathers_pages |= wants_all_pages;
        while (!waiter.done)
            wait_for_change(session);
    }
    pthread_mutex_unlock(&session->lock);
    return waiter.result;
}

json_t *chatshim_request(struct chatshim *session, const char *method, const json_t *params,
                         int timeout_ms, struct chatshim_error *error)
{
    return request_and_wait(session, method, params, timeout_ms, false, error);
}

static json_t *list_all_pages(struct chatshim *session, enum rpc_method_id method,
                              struct chatshim_error *error)
{
    json_t *result = request_and_wait(session, rpc_methods[method].name, NULL, 0, true, error);
    json_t *items = json_incref(json_object_get(result, rpc_methods[method].array_key));
    json_decref(result);
    return items;
}

json_t *chatshim_list_tools(struct chatshim *session, struct chatshim_error *error)
{
    return list_all_pages(session, METHOD_TOOLS_LIST, error);
}

json_t *chatshim_list_resources(struct chatshim *session, struct chatshim_error *error)
{
    return list_all_pages(session, METHOD_RESOURCES_LIST, error);
}

json_t *chatshim_list_resource_templates(struct chatshim *session, struct chatshim_error *error)
{
    return list_all_pages(session, METHOD_RESOURCES_TEMPLATES_LIST, error);
}

json_t *chatshim_list_prompts(struct chatshim *session, struct chatshim_error *error)
{
    return list_all_pages(session, METHOD_PROMPTS_LIST, error);
}

/* A request whose params are one name and, perhaps, arguments. */
static json_t *request_by_name(struct chatshim *session, enum rpc_method_id method,
                               const char *name, const json_t *arguments,
                               struct chatshim_error *error)
{
    const char *key = rpc_methods[method].subject;
    json_t *params = !arguments || json_is_object(arguments)
                         ? json_pack("{ss sO*}", key, name, "arguments", arguments)
                         : NULL;
    if (!params) {
        shim_error(error, CHATSHIM_MISUSE, "give the %s in UTF-8, and arguments as an object", key);
        return NULL;
    }
    json_t *result = chatshim_request(session, rpc_methods[method].name, params, 0, error);
    json_decref(params);
    return result;
}

json_t *chatshim_call_tool(struct chatshim *session, const char *name, const json_t *arguments,
                           struct chatshim_error *error)
{
    /* Some servers refuse a call with no "arguments", although the schema allows it. */
    json_t *none = arguments ? NULL : json_object();
    json_t *result =
        request_by_name(session, METHOD_TOOLS_CALL, name, none ? none : arguments, error);
    json_decref(none);
    return result;
}

json_t *chatshim_read_resource(struct chatshim *session, const char *uri,
                               struct chatshim_error *error)
{
    return request_by_name(session, METHOD_RESOURCES_READ, uri, NULL, error);
}

json_t *chatshim_get_prompt(struct chatshim *session, const char *name, const json_t *arguments,
                            struct chatshim_error *error)
{
    return request_by_name(session, METHOD_PROMPTS_GET, name, arguments, error);
}
