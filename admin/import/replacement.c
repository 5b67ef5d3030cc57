#include "admin/import/replacement.h"

#include "admin/sources/json_fields.h"
#include "admin/store/hiding.h"
#include "base/strings.h"
#include "policy/paths.h"

#include <string.h>

/* The client's own settings for a server, which have nothing to do with starting it. */
static const char *const kept_keys[] = {"type",         "autoApprove",   "alwaysAllow",
                                        "tools",        "disabledTools", "includeTools",
                                        "excludeTools", "description",   NULL};

json_t *replacement_entry(struct arena *arena, const struct server *server, const char *profile)
{
    json_t *old = (json_t *)server->entry;
    json_t *entry = json_pack("{s:s, s:[s,s]}", "command", LAUNCHER_PATH, "args",
                              arena_format(arena, "--profile=%s", profile),
                              arena_format(arena, "--plugin=%s", server->request.name));

    if (server->references.count > 0)
        json_object_set_new(entry, "env", json_object());
    for (size_t index = 0; index < server->references.count; index++) {
        const char *item = server->references.items[index];

        json_object_set_new(json_object_get(entry, "env"), string_before(arena, item, "="),
                            json_string(strchr(item, '=') + 1));
    }
    for (void *at = json_object_iter(old); at != NULL; at = json_object_iter_next(old, at)) {
        json_t *value = json_object_iter_value(at);

        if (json_is_boolean(value) || json_is_number(value) ||
            string_is_among(json_object_iter_key(at), kept_keys))
            json_object_set(entry, json_object_iter_key(at), value);
    }
    return entry;
}

static bool is_referenced(json_t *entries, const char *reference)
{
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at)) {
        json_t *env = json_object_get(json_object_iter_value(at), "env");

        for (void *on = json_object_iter(env); on != NULL; on = json_object_iter_next(env, on))
            if (strcmp(json_string_value(json_object_iter_value(on)), reference) == 0)
                return true;
    }
    return false;
}

/* VS Code's prompts that the new entries use, without their defaults. */
static json_t *used_inputs(struct arena *arena, const json_t *inputs, json_t *entries)
{
    static const char *const keys[] = {"type", "id", "description", "password"};
    json_t *used = json_array();

    for (size_t index = 0; index < json_array_size(inputs); index++) {
        const json_t *input = json_array_get(inputs, index);
        const char *id = json_text(input, "id");

        if (id == NULL || !is_referenced(entries, arena_format(arena, "${input:%s}", id)))
            continue;

        json_t *copy = json_object();

        for (size_t key = 0; key < COUNT(keys); key++)
            json_object_set(copy, keys[key], json_object_get(input, keys[key]));
        json_array_append_new(used, copy);
    }
    return used;
}

json_t *replacement_document(struct arena *arena, const struct client_config *config,
                             json_t *entries)
{
    json_t *inputs = used_inputs(arena, json_object_get(config->holder, "inputs"), entries);
    json_t *holder = json_object();

    if (json_array_size(inputs) > 0)
        json_object_set(holder, "inputs", inputs);
    json_decref(inputs);
    json_object_set_new(holder, config->key, entries);
    return config->outer != NULL ? json_pack("{s:o}", config->outer, holder) : holder;
}

bool replacement_may_be_secret(const struct server *server, const char *text)
{
    return hiding_may_be_secret(text, &server->secrets);
}

struct list replacement_arguments(struct arena *arena, const struct server *server,
                                  bool *any_hidden)
{
    return hiding_arguments(arena, &server->request.arguments, &server->secrets, any_hidden);
}
