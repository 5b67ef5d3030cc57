#include "jail/guard/guard.h"

#include "lib/base/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
    GROWTH = 32
};

static bool check_count(size_t count, struct refusal *refusal)
{
    return count < GUARD_MAX_OPEN ||
           guard_refuse(refusal, GUARD_TOO_MANY, NULL,
                        "%d requests are waiting for a reply; cancel some, or wait",
                        GUARD_MAX_OPEN);
}

bool requests_have_room(const struct guard *guard, struct refusal *refusal)
{
    return check_count(guard->open_count + json_array_size(guard->inventory.waiting), refusal);
}

struct open_request *requests_send(struct guard *guard, json_t *message, enum role role)
{
    if (guard->open_count % GROWTH == 0)
        guard->open = reallocarray(guard->open, guard->open_count + GROWTH, sizeof *guard->open);
    if (guard->open == NULL)
        abort();

    const json_t *meta = json_object_get(json_object_get(message, "params"), "_meta");
    struct open_request *request = &guard->open[guard->open_count++];

    *request = (struct open_request){
        .number = ++guard->last_number,
        .id = json_incref(json_object_get(message, "id")),
        .role = role,
        .occasion = {guard->pinned.generation,
                     json_object_get(meta, META_PROTOCOL_VERSION) != NULL},
    };
    json_object_set_new(message, "id", json_integer(request->number));
    guard_send(guard, SIDE_PLUGIN, message);
    return request;
}

static int compare_number(const void *number, const void *request)
{
    int64_t left = *(const int64_t *)number;
    int64_t right = ((const struct open_request *)request)->number;

    return (left > right) - (left < right);
}

struct open_request *requests_find_by_plugin_id(const struct guard *guard, const json_t *id)
{
    int64_t number = json_integer_value(id);

    if (guard->open_count == 0)
        return NULL;
    return bsearch(&number, guard->open, guard->open_count, sizeof *guard->open, compare_number);
}

struct open_request *requests_find_by_caller_id(const struct guard *guard, const json_t *id)
{
    for (size_t i = 0; i < guard->open_count; i++)
        if (json_equal(guard->open[i].id, id))
            return &guard->open[i];
    return NULL;
}

void requests_close(struct guard *guard, struct open_request *request, const char *outcome)
{
    if (request->tool != NULL)
        RECORD(&guard->record, "result", {"call", NULL, request->call},
               {"tool", json_string_value(request->tool), 0}, {"outcome", outcome, 0},
               {"duration_us", NULL, (clock_now_ns() - request->started_ns) / 1000});
    json_decref(request->tool);
    json_decref(request->id);
    guard->open_count--;
    memmove(request, request + 1,
            (size_t)(guard->open + guard->open_count - request) * sizeof *request);
    if (guard->open_count == 0) {
        free(guard->open);
        guard->open = NULL;
    }
}

bool requests_open_question(struct guard *guard, const json_t *id, struct refusal *refusal)
{
    struct buffer key = {0};

    if (!check_count(json_object_size(guard->questions), refusal))
        return false;
    if (rpc_dump(&key, id))
        json_object_set_new(guard->questions, key.bytes, json_true());
    buffer_free(&key);
    return true;
}

bool requests_close_question(struct guard *guard, const json_t *id)
{
    struct buffer key = {0};
    bool was_open = rpc_dump(&key, id) && json_object_del(guard->questions, key.bytes) == 0;

    buffer_free(&key);
    return was_open;
}
