#include "tests/shim/puppet.h"

#include <poll.h>
#include <string.h>

void puppet_record(struct chatshim *session, const struct chatshim_event *event, void *context)
{
    (void)session;
    struct recorder *recorder = context;
    if (event->kind != CHATSHIM_EVENT_STDERR)
        json_array_append_new(
            recorder->events,
            json_pack("{si sI ss* ss* sO* ss}", "kind", event->kind, "id", (json_int_t)event->id,
                      "tag", event->tag, "method", event->method, "data", event->data, "status",
                      chatshim_status_name(event->error ? event->error->status : CHATSHIM_OK)));
}

json_t *puppet_await(struct chatshim *session, struct recorder *recorder,
                     enum chatshim_event_kind kind)
{
    for (size_t index = 0;; index++) {
        while (index == json_array_size(recorder->events)) {
            struct pollfd watched = {chatshim_descriptor(session), POLLIN, 0};
            assert_int_equal(poll(&watched, 1, 60000), 1);
            chatshim_process(session);
        }
        json_t *event = json_array_get(recorder->events, index);
        if (json_integer_value(json_object_get(event, "kind")) == kind) {
            json_incref(event);
            json_array_remove(recorder->events, index);
            return event;
        }
    }
}

struct chatshim *puppet_start(const char *manner, struct chatshim_options options)
{
    const char *command[] = {"/usr/bin/python3", "-IS", "tests/shim/fixtures/puppet.py", manner,
                             NULL};
    options.size = sizeof(options);
    options.command = command;
    struct chatshim *session = chatshim_start(&options, NULL);
    assert_non_null(session);
    return session;
}

const char *puppet_text(const json_t *result)
{
    const json_t *first = json_array_get(json_object_get(result, "content"), 0);
    const char *text = json_string_value(json_object_get(first, "text"));
    return text ? text : "";
}

enum chatshim_status puppet_call(struct chatshim *session, const char *trick, const char *arguments,
                                 char text[static 4096])
{
    struct chatshim_error error = {0};
    json_t *parsed = json_loads(arguments, 0, NULL);
    json_t *result = chatshim_call_tool(session, trick, parsed, &error);
    snprintf(text, 4096, "%s", result ? puppet_text(result) : error.message);
    json_decref(result);
    json_decref(parsed);
    return error.status;
}

void puppet_expect(struct chatshim *session, const char *trick, const char *arguments,
                   enum chatshim_status status, const char *part)
{
    char text[4096];
    enum chatshim_status actual = puppet_call(session, trick, arguments, text);
    if (actual != status || !strstr(text, part))
        fail_msg("%s gave %s: %s", trick, chatshim_status_name(actual), text);
}

int64_t puppet_send(struct chatshim *session, const char *trick, const char *arguments,
                    int timeout_ms)
{
    json_t *params =
        json_pack("{ss so}", "name", trick, "arguments", json_loads(arguments, 0, NULL));
    int64_t id = chatshim_send(session, "tools/call", params, timeout_ms, (void *)trick, NULL);
    json_decref(params);
    assert_true(id > 0);
    return id;
}
