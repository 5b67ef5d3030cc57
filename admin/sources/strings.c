#include "admin/sources/strings.h"

#include <ctype.h>
#include <string.h>

bool string_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool string_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);

    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool string_is_among(const char *word, const char *words)
{
    while (*words != '\0') {
        size_t length = strcspn(words, " ");

        if (length == strlen(word) && strncmp(words, word, length) == 0)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

bool string_is_made_of(const char *text, const char *others)
{
    for (const char *at = text; *at != '\0'; at++)
        if (!isalnum((unsigned char)*at) && strchr(others, *at) == NULL)
            return false;
    return *text != '\0';
}

const char *string_before(struct arena *arena, const char *text, const char *characters)
{
    size_t length = strcspn(text, characters);

    return memcpy(arena_allocate(arena, length + 1), text, length);
}

struct list string_split(struct arena *arena, const char *text, const char *characters)
{
    struct list pieces = {0};

    for (text += strspn(text, characters); *text != '\0'; text += strspn(text, characters)) {
        list_append(arena, &pieces, string_before(arena, text, characters));
        text += strcspn(text, characters);
    }
    return pieces;
}

void strings_append_all(struct arena *arena, struct list *list, const struct list *more,
                        size_t first)
{
    for (size_t index = first; index < more->count; index++)
        list_append(arena, list, more->items[index]);
}

struct list strings_list(struct arena *arena, const char *const *words)
{
    struct list list = {0};

    for (; *words != NULL; words++)
        list_append(arena, &list, *words);
    return list;
}

struct list strings_from_json(struct arena *arena, const json_t *array)
{
    struct list list = {0};

    for (size_t index = 0; index < json_array_size(array); index++) {
        const char *item = json_string_value(json_array_get(array, index));

        if (item != NULL)
            list_append(arena, &list, arena_format(arena, "%s", item));
    }
    return list;
}

json_t *strings_to_json(const struct list *list)
{
    json_t *array = json_array();

    for (size_t index = 0; index < list->count; index++)
        json_array_append_new(array, json_string(list->items[index]));
    return array;
}

const char *string_folder(struct arena *arena, const char *path)
{
    int length = (int)(basename(path) - path);

    return length > 1 ? arena_format(arena, "%.*s", length - 1, path) : "/";
}

bool string_has_url_secret(const char *text)
{
    for (const char *at = strstr(text, "://"); at != NULL; at = strstr(at + 1, "://")) {
        const char *host = at + strlen("://");
        /* An image's digest follows an @ too. */
        const char *end = host + strcspn(host, "/@ ");

        if ((*end == '@' && !string_starts_with(end, "@sha256:")) || strchr(host, '?') != NULL)
            return true;
    }
    return false;
}
