#include "lib/base/strings.h"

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

bool string_is_among(const char *word, const char *const *words)
{
    for (; *words != NULL; words++)
        if (strcmp(*words, word) == 0)
            return true;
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

const char *string_folder(struct arena *arena, const char *path)
{
    int length = (int)(basename(path) - path);

    return length > 1 ? arena_format(arena, "%.*s", length - 1, path) : "/";
}

const char *strings_join(struct arena *arena, const struct list *items, const char *separator)
{
    size_t size = 1;

    for (size_t index = 0; index < items->count; index++)
        size += strlen(items->items[index]) + strlen(separator);

    char *text = arena_allocate(arena, size);
    char *end = text;

    for (size_t index = 0; index < items->count; index++)
        end = stpcpy(stpcpy(end, index == 0 ? "" : separator), items->items[index]);
    return text;
}
