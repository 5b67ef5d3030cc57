/* Converts the command line of a client's entry: npx, uvx, their relatives, and plain commands. */
#include "admin/import/server.h"
#include "base/strings.h"
#include "policy/variables.h"

#include <string.h>
#include <strings.h>

static const struct runner_options npx_options = {
    .runner = "npx",
    .switches = STRINGS("-y", "--yes", "-q", "--quiet", "-s", "--silent", "--no", "--no-install",
                        "--prefer-online", "--prefer-offline", "--bun"),
    .valued = STRINGS("-p", "--package", "--loglevel"),
};

static const struct runner_options uvx_options = {
    .runner = "uvx",
    .switches = STRINGS("-q", "--quiet", "-v", "--verbose", "--isolated", "--refresh", "-n",
                        "--no-cache", "--native-tls", "--no-progress", "-U", "--upgrade"),
    .valued = STRINGS("--from", "--spec", "-w", "--with", "-p", "--python", "--refresh-package"),
};

/* Dropping one of these would fetch a package of the same name from somebody else. */
static bool uses_default_registry(struct arena *arena, struct server *server,
                                  const struct list *variables)
{
    for (size_t index = 0; index < variables->count; index++) {
        const char *name = string_before(arena, variables->items[index], "=");

        if (strcasecmp(name, "npm_config_registry") == 0 ||
            string_is_among(name,
                            STRINGS("UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX",
                                    "UV_EXTRA_INDEX_URL", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")))
            return server_refuse(server, arena_format(arena,
                                                      "%s names a registry; move that setting to "
                                                      "your npmrc or pip.conf",
                                                      name));
    }
    return true;
}

static bool read_npx(struct arena *arena, struct server *server, const struct list *words,
                     size_t next, const struct list *variables)
{
    struct source_request *request = &server->request;
    struct list found = {0};

    if (!server_read_options(arena, server, &npx_options, words, &next, &found))
        return false;

    struct list packages = server_option_values(arena, &found, STRINGS("-p", "--package"));

    request->kind = SOURCE_NPM;
    request->reference = packages.count > 0 ? packages.items[0] : words->items[next];
    request->entry = packages.count > 0 ? words->items[next] : NULL;
    strings_append_all(arena, &request->extras, &packages, 1);
    next++;
    if (strcmp(basename(words->items[0]), "npm") == 0 && next < words->count &&
        strcmp(words->items[next], "--") == 0)
        next++;
    return uses_default_registry(arena, server, variables) &&
           server_set_variables(arena, server, variables) &&
           server_take_arguments(arena, server, words, next);
}

/* uv writes NAME@VERSION where pip wants NAME==VERSION. */
static const char *pip_requirement(struct arena *arena, const char *word)
{
    const char *name = string_before(arena, word, "@");
    const char *version = word + strlen(name);

    if (*version == '\0' || !string_is_made_of(name, "._-[],") ||
        !string_is_made_of(version + 1, ".+!*"))
        return word;
    return strcmp(version, "@latest") == 0 ? name
                                           : arena_format(arena, "%s==%s", name, version + 1);
}

static bool read_uvx(struct arena *arena, struct server *server, const struct list *words,
                     size_t next, const struct list *variables)
{
    struct source_request *request = &server->request;
    struct list found = {0};

    if (!server_read_options(arena, server, &uvx_options, words, &next, &found))
        return false;

    struct list from = server_option_values(arena, &found, STRINGS("--from", "--spec"));
    const char *operand = words->items[next];

    request->kind = SOURCE_PYTHON;
    request->reference = pip_requirement(arena, from.count ? from.items[from.count - 1] : operand);
    request->entry = from.count > 0 ? operand : NULL;
    request->extras = server_option_values(arena, &found, STRINGS("-w", "--with"));
    if (server_option_values(arena, &found, STRINGS("-p", "--python")).count > 0)
        list_append(arena, &server->notes,
                    "its choice of Python is left out; 'switchboard plugin update --runtime' "
                    "picks another");
    return uses_default_registry(arena, server, variables) &&
           server_set_variables(arena, server, variables) &&
           server_take_arguments(arena, server, words, next + 1);
}

static const struct runner {
    const char *const *programs;
    const char *subcommand[3]; /* ends with NULL */
    bool (*read)(struct arena *arena, struct server *server, const struct list *words, size_t next,
                 const struct list *variables);
} runners[] = {
    {STRINGS("npx", "bunx", "pnpx"), {NULL}, read_npx},
    {STRINGS("npm"), {"exec"}, read_npx},
    {STRINGS("pnpm", "yarn"), {"dlx"}, read_npx},
    {STRINGS("uvx"), {NULL}, read_uvx},
    {STRINGS("uv"), {"tool", "run"}, read_uvx},
    {STRINGS("pipx"), {"run"}, read_uvx},
    {STRINGS("docker", "podman"), {"run"}, server_read_docker_run},
    {STRINGS("docker", "podman"), {"container", "run"}, server_read_docker_run},
};

/* The program's name, without its folder and the endings that Windows adds. */
static const char *program_name(struct arena *arena, const char *word)
{
    const char *name = strrchr(word, '\\') != NULL ? strrchr(word, '\\') + 1 : basename(word);
    bool has_ending = string_ends_with(name, ".exe") || string_ends_with(name, ".cmd");

    return arena_format(arena, "%.*s", (int)strlen(name) - (has_ending ? 4 : 0), name);
}

/* Removes `cmd /c` and `env NAME=value` from the front. */
static struct list unwrap(struct arena *arena, const struct list *words, struct list *variables)
{
    const char *program = program_name(arena, words->items[0]);
    struct list rest = {0};
    size_t next = 0;

    if (strcmp(program, "cmd") == 0 && words->count > 2 && strcasecmp(words->items[1], "/c") == 0)
        next = 2;
    if (strcmp(program, "env") == 0 && words->count > 1 && words->items[1][0] != '-') {
        for (next = 1; next + 1 < words->count && strchr(words->items[next], '='); next++)
            variables_set(arena, variables, string_before(arena, words->items[next], "="),
                          strchr(words->items[next], '=') + 1);
    }
    strings_append_all(arena, &rest, words, next);
    return rest;
}

/* The index after the runner's own words, or 0 if the command is another's. */
static size_t match(struct arena *arena, const struct runner *runner, const struct list *words)
{
    struct list subcommand = strings_list(arena, runner->subcommand);

    if (!string_is_among(program_name(arena, words->items[0]), runner->programs) ||
        words->count <= subcommand.count)
        return 0;
    for (size_t index = 0; index < subcommand.count; index++)
        if (strcmp(words->items[index + 1], subcommand.items[index]) != 0)
            return 0;
    return subcommand.count + 1;
}

static bool read_plain(struct arena *arena, struct server *server, const struct list *words,
                       const struct list *variables)
{
    const char *program = program_name(arena, words->items[0]);

    if (strcmp(program, "launcher") == 0) {
        server->form = SERVER_ELSEWHERE;
        server->reason = "it is jailed already";
        return true;
    }
    if (string_is_among(program,
                        STRINGS("npm", "pnpm", "yarn", "uv", "pipx", "poetry", "docker", "podman")))
        return server_refuse(server,
                             arena_format(arena,
                                          "this use of %s cannot work in a jail; add the package, "
                                          "folder or image with 'switchboard plugin add'",
                                          program));
    if (string_is_among(program, STRINGS("sh", "bash", "dash", "zsh")) && words->count > 1 &&
        words->items[1][0] == '-')
        return server_refuse(server, "it is a shell's command line; put the program itself in "
                                     "\"command\" and its arguments in \"args\"");
    server->form = SERVER_PLAIN;
    return server_set_variables(arena, server, variables) &&
           server_take_arguments(arena, server, words, 0);
}

static bool source_is_fixed(struct arena *arena, struct server *server)
{
    const struct source_request *request = &server->request;
    struct list sources = WORDS(arena, request->reference);

    strings_append_all(arena, &sources, &request->extras, 0);
    for (size_t index = 0; index < sources.count; index++) {
        if (server_has_reference(sources.items[index]))
            return server_refuse(server, "its source holds a ${...}; write the value in its place");
        if (reference_has_secret(sources.items[index]))
            return server_refuse(server, "its source's URL may hold a secret; download the file, "
                                         "and name its path");
    }
    return true;
}

bool server_read_command(struct arena *arena, struct server *server, struct list words,
                         struct list variables)
{
    words = unwrap(arena, &words, &variables);
    for (size_t index = 0; index < COUNT(runners); index++) {
        size_t next = match(arena, &runners[index], &words);

        if (next > 0)
            return runners[index].read(arena, server, &words, next, &variables) &&
                   source_is_fixed(arena, server);
    }
    return read_plain(arena, server, &words, &variables);
}
