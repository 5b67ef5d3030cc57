#include "admin/import/server.h"

#include "base/strings.h"
#include "policy/variables.h"

#include <string.h>

bool server_refuse(struct server *server, const char *reason)
{
    server->form = SERVER_REFUSED;
    server->reason = reason;
    return false;
}

bool server_has_reference(const char *text)
{
    const char *start = strstr(text, "${");

    return start != NULL && strchr(start, '}') != NULL;
}

/* One reference and nothing else: text beside it, or a default within it, may be a secret. */
static bool is_pure_reference(struct arena *arena, const char *value)
{
    if (!string_starts_with(value, "${") || strchr(value, '}') != value + strlen(value) - 1)
        return false;
    return strstr(value, ":-") == NULL &&
           string_is_made_of(string_before(arena, value + 2, "}"), ":_-.");
}

bool server_set_variable(struct arena *arena, struct server *server, const char *name,
                         const char *value)
{
    if (!variables_name_is_valid(name))
        return server_refuse(server, "a variable's name holds more than letters, digits and "
                                     "underscores; rename or remove it");
    if (string_is_among(name, STRINGS("PATH", "HOME", "TMPDIR"))) {
        list_append(arena, &server->notes,
                    arena_format(arena, "%s is left out, since the jail has its own", name));
        return true;
    }
    if (value != NULL && !server_has_reference(value)) {
        if (value[0] == '/' && variables_get(&server->secrets, name) == NULL)
            list_append(arena, &server->notes,
                        arena_format(arena, "%s may be a path, which would need a grant", name));
        variables_set(arena, &server->secrets, name, value);
        return true;
    }
    if (!list_contains(&server->request.settings.pass_env, name))
        list_append(arena, &server->request.settings.pass_env, name);
    if (value != NULL && is_pure_reference(arena, value))
        variables_set(arena, &server->references, name, value);
    else if (value != NULL)
        list_append(arena, &server->notes,
                    arena_format(arena,
                                 "%s mixes ${...} with text that may be secret, so it is not "
                                 "printed; copy it into the new entry's \"env\" yourself",
                                 name));
    return true;
}

bool server_set_variables(struct arena *arena, struct server *server, const struct list *variables)
{
    for (size_t index = 0; index < variables->count; index++) {
        const char *item = variables->items[index];
        const char *name = string_before(arena, item, "=");

        if (!server_set_variable(arena, server, name, item + strlen(name) + 1))
            return false;
    }
    return true;
}

void server_want_path(struct server *server, const char *host, const char *inside, bool writable)
{
    for (size_t index = 0; index < server->path_count; index++)
        if (strcmp(server->paths[index].inside, inside) == 0)
            return;
    if (server->path_count < SERVER_MAX_PATHS)
        server->paths[server->path_count++] = (struct wanted_path){host, inside, writable};
}

static bool is_relative_path(const char *word)
{
    return string_is_among(word, STRINGS(".", "..", "~")) || string_starts_with(word, "./") ||
           string_starts_with(word, "../") || string_starts_with(word, "~/");
}

bool server_take_arguments(struct arena *arena, struct server *server, const struct list *words,
                           size_t first)
{
    bool is_image = server->form == SERVER_PUBLISHED && server->request.kind == SOURCE_IMAGE;

    for (size_t index = first; index < words->count; index++) {
        const char *word = words->items[index];
        const char *value = word[0] == '-' && strchr(word, '=') ? strchr(word, '=') + 1 : word;

        if (server_has_reference(word))
            return server_refuse(server, "an argument holds a ${...}, but a plugin's arguments "
                                         "are fixed; write the value in its place");
        list_append(arena, &server->request.arguments, word);
        if (is_image)
            continue;
        if (value[0] == '/')
            server_want_path(server, value, value, false);
        else if (is_relative_path(value) &&
                 (server->request.settings.workdir == NULL || value[0] == '~'))
            list_append(arena, &server->notes,
                        "an argument is a relative path, which leads nowhere in the jail; make it "
                        "absolute in the manifest, and grant it");
    }
    return true;
}

static bool refuse_option(struct arena *arena, struct server *server, const char *runner,
                          const char *name)
{
    /* A short option may have its value joined to it. */
    int shown = name[1] == '-' ? 40 : 2;

    return server_refuse(server, arena_format(arena,
                                              "%s's option %.*s has no counterpart; remove it, or "
                                              "use 'switchboard plugin add'",
                                              runner, shown, name));
}

static bool takes_value(const struct runner_options *options, const char *name)
{
    return string_is_among(name, options->valued) ||
           (options->also_valued != NULL && string_is_among(name, options->also_valued));
}

bool server_read_options(struct arena *arena, struct server *server,
                         const struct runner_options *options, const struct list *words,
                         size_t *next, struct list *found)
{
    while (*next < words->count && words->items[*next][0] == '-') {
        const char *word = words->items[(*next)++];
        const char *name = string_before(arena, word, "= ");

        if (strcmp(word, "--") == 0)
            break;
        if (string_is_among(name, options->switches))
            continue;
        if (!takes_value(options, name))
            return refuse_option(arena, server, options->runner, name);
        if (word[strlen(name)] != '\0')
            list_append(arena, found, arena_format(arena, "%s=%s", name, word + strlen(name) + 1));
        else if (*next < words->count)
            list_append(arena, found, arena_format(arena, "%s=%s", name, words->items[(*next)++]));
    }
    return *next < words->count ||
           server_refuse(server, arena_format(arena,
                                              "%s is given nothing to run; add it to "
                                              "\"args\"",
                                              options->runner));
}

struct list server_option_values(struct arena *arena, const struct list *found,
                                 const char *const *names)
{
    struct list values = {0};

    for (size_t index = 0; index < found->count; index++) {
        const char *name = string_before(arena, found->items[index], "=");

        if (string_is_among(name, names))
            list_append(arena, &values, found->items[index] + strlen(name) + 1);
    }
    return values;
}
