#include "admin/tools/tools.h"

#include "lib/base/hidden.h"
#include "lib/base/strings.h"
#include "lib/base/utf8.h"

#include <stdlib.h>
#include <string.h>

enum {
    INDENT = 2,
    FIRST_PAIRED = 0x10000, /* JSON escapes characters from here on as surrogate pairs */
};

/* For people this writes \u{e0041}, which they can look up. JSON needs \udb40\udc41. */
static void add_escape(struct buffer *text, uint32_t point, bool as_json)
{
    if (point < FIRST_PAIRED)
        buffer_add_format(text, "\\u%04x", point);
    else if (!as_json)
        buffer_add_format(text, "\\u{%x}", point);
    else
        buffer_add_format(text, "\\u%04x\\u%04x", 0xd800 + ((point - FIRST_PAIRED) >> 10),
                          0xdc00 + (point & 0x3ff));
}

static void add_compact(struct buffer *text, const json_t *value, bool as_json)
{
    struct buffer plain = {0};

    if (!rpc_dump(&plain, value))
        abort();
    for (size_t at = 0, size; at < plain.length; at += size) {
        uint32_t point;

        size = utf8_decode(plain.bytes + at, plain.length - at, &point);
        if (hidden_is_character(point))
            add_escape(text, point, as_json);
        else
            buffer_add(text, plain.bytes + at, size);
    }
    buffer_free(&plain);
}

static const char *move_to_arena(struct arena *arena, struct buffer *text)
{
    if (text->has_failed)
        abort();

    const char *copy = arena_format(arena, "%s", text->bytes);

    buffer_free(text);
    return copy;
}

const char *reveal_value(struct arena *arena, const json_t *value)
{
    struct buffer text = {0};

    add_compact(&text, value, false);
    return move_to_arena(arena, &text);
}

const char *reveal_name(struct arena *arena, const char *name)
{
    if (string_is_made_of(name, "_-./$"))
        return name;
    return reveal_value(arena, approval_adopt(arena, json_string(name)));
}

static bool holds_objects(const json_t *array)
{
    for (size_t index = 0; index < json_array_size(array); index++)
        if (json_is_object(json_array_get(array, index)))
            return true;
    return false;
}

/* `lines` is an object that serves as an ordered set: each line is a key. */
static void add_lines(struct arena *arena, json_t *lines, const char *path, json_t *value)
{
    const char *key;
    json_t *member;

    if (json_object_size(value) > 0) {
        json_object_foreach(value, key, member)
        {
            /* A key that holds a dot is quoted, so that it cannot be mistaken for two nested
             * keys. */
            const char *step = strchr(key, '.') != NULL
                                   ? reveal_value(arena, approval_adopt(arena, json_string(key)))
                                   : reveal_name(arena, key);

            add_lines(arena, lines, arena_format(arena, "%s%s%s", path, *path ? "." : "", step),
                      member);
        }
    } else if (holds_objects(value)) {
        for (size_t index = 0; index < json_array_size(value); index++)
            add_lines(arena, lines, arena_format(arena, "%s[%zu]", path, index),
                      json_array_get(value, index));
    } else {
        json_object_set_new(
            lines,
            arena_format(arena, "%s%s%s", path, *path ? ": " : "", reveal_value(arena, value)),
            json_true());
    }
}

struct list reveal_lines(struct arena *arena, const json_t *values)
{
    json_t *lines = approval_adopt(arena, json_object());
    struct list list = {0};

    for (size_t index = 0; index < json_array_size(values); index++)
        add_lines(arena, lines, "", json_array_get(values, index));
    for (void *at = json_object_iter(lines); at != NULL; at = json_object_iter_next(lines, at))
        list_append(arena, &list, json_object_iter_key(at));
    return list;
}

static uint64_t size_below(json_t *value, uint64_t path_length)
{
    uint64_t size = path_length + json_string_length(value);

    for (size_t index = 0; index < json_array_size(value); index++)
        size += size_below(json_array_get(value, index), path_length + strlen("[0]"));
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at))
        size += size_below(json_object_iter_value(at),
                           path_length + strlen(".") + json_object_iter_key_len(at));
    return size;
}

uint64_t reveal_size(json_t *value)
{
    return size_below(value, 0);
}

/* jansson's own writer refuses kept numbers. */
static void add_indented(struct buffer *text, json_t *value, int depth)
{
    const char *separator = "";
    const char *key;
    json_t *member;

    if (json_object_size(value) == 0 && !holds_objects(value)) {
        add_compact(text, value, true);
        return;
    }
    buffer_add_string(text, json_is_array(value) ? "[" : "{");
    for (size_t index = 0; index < json_array_size(value); index++) {
        buffer_add_format(text, "%s\n%*s", index == 0 ? "" : ",", depth + INDENT, "");
        add_indented(text, json_array_get(value, index), depth + INDENT);
    }
    json_object_foreach(value, key, member)
    {
        json_t *name = json_string(key);

        buffer_add_format(text, "%s\n%*s", separator, depth + INDENT, "");
        add_compact(text, name, true);
        buffer_add_string(text, ": ");
        add_indented(text, member, depth + INDENT);
        json_decref(name);
        separator = ",";
    }
    buffer_add_format(text, "\n%*s%s", depth, "", json_is_array(value) ? "]" : "}");
}

const char *reveal_document(struct arena *arena, const json_t *value)
{
    struct buffer text = {0};

    add_indented(&text, (json_t *)value, 0);
    buffer_add_string(&text, "\n");
    return move_to_arena(arena, &text);
}
