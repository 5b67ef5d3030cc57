#include "iptables/resolver_copy.h"

#include "lib/os/file.h"
#include "lib/policy/runtime.h"

#include <string.h>

enum {
    RESOLVER_FILE_LIMIT = 1 << 20
};

static const char *read_or_null(struct arena *arena, const char *path)
{
    struct problem ignored;
    char *text;

    return file_read(arena, path, RESOLVER_FILE_LIMIT, &text, NULL, &ignored) ? text : NULL;
}

const char *resolver_copy_read_host(struct arena *arena)
{
    const char *text = read_or_null(arena, HOST_RESOLVER_FILE);

    return text != NULL ? text : "";
}

const char *resolver_copy_read(struct arena *arena)
{
    return read_or_null(arena, runtime_path(arena, RUNTIME_RESOLVER_FILE));
}

bool resolver_copy_replace(struct arena *arena, const char *text, struct problem *problem)
{
    const char *path = runtime_path(arena, RUNTIME_RESOLVER_FILE);

    if (text == NULL)
        return file_remove(path, problem);
    return file_make_folder(runtime_path(arena, RUNTIME_RESOLVER_FOLDER), 0755, problem) &&
           file_replace(path, text, 0644, problem);
}

bool resolver_copy_is_outdated(void)
{
    struct arena arena = {0};
    const char *copy = resolver_copy_read(&arena);
    bool is_outdated = copy != NULL && strcmp(copy, resolver_copy_read_host(&arena)) != 0;

    arena_free(&arena);
    return is_outdated;
}
