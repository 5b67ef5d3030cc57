#include "admin/import/host_files.h"

#include "admin/import/replacement.h"
#include "admin/import/server.h"
#include "admin/sources/release.h"
#include "admin/sources/tool_settings.h"
#include "admin/store/compose.h"
#include "admin/store/store.h"
#include "base/strings.h"
#include "os/file.h"
#include "policy/path.h"
#include "policy/text.h"
#include "policy/variables.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Docker takes a value as it stands, quotes and all, and a bare name as one to inherit. */
static bool read_docker_file(struct arena *arena, int descriptor, const char *path,
                             struct server *server, struct problem *problem)
{
    struct text text;
    char *line;

    if (!text_read(arena, descriptor, path, &text, problem))
        return false;
    while (text_next_line(&text, &line, problem)) {
        if (line == NULL)
            return true;
        if (*line == '\0' || *line == '#')
            continue;

        const char *name = strsep(&line, "=");

        if (!server_set_variable(arena, server, name, line))
            return problem_set(problem, "%s:%u: write NAME=value", path, text.line);
    }
    return false;
}

/* Root reads the file on behalf of whoever wrote the entry, who must not gain by that. */
static bool read_env_file(struct arena *arena, const char *path, uid_t author,
                          struct server *server)
{
    struct stat status;
    struct list variables = {0};
    struct problem problem;

    if (path[0] != '/' || server_has_reference(path))
        return server_refuse(server, "its env file has no absolute path; write one");

    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool good;

    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        good = problem_set(&problem, "cannot read its env file %s: %m", path);
    else if (author != 0 && status.st_uid != author)
        good = problem_set(&problem,
                           "its env file %s has another owner than the file that names it; if it "
                           "is meant, import a copy of root's",
                           path);
    else if (server->request.kind == SOURCE_IMAGE)
        good = read_docker_file(arena, descriptor, path, server, &problem);
    else
        good = variables_read_secrets(arena, descriptor, path, &variables, &problem);
    file_close(descriptor);
    return good ? server_set_variables(arena, server, &variables)
                : server_refuse(server, arena_format(arena, "%s", problem.text));
}

/* What the entry says itself wins over its files. */
static bool read_env_files(struct arena *arena, uid_t author, struct server *server)
{
    struct list own = server->secrets;

    server->secrets = (struct list){0};
    for (size_t index = 0; index < server->env_files.count; index++) {
        list_append(
            arena, &server->notes,
            arena_format(arena, "its secrets include those in %s", server->env_files.items[index]));
        if (!read_env_file(arena, server->env_files.items[index], author, server))
            return false;
    }
    for (size_t index = 0; index < own.count; index++)
        variables_set(arena, &server->secrets, string_before(arena, own.items[index], "="),
                      strchr(own.items[index], '=') + 1);
    return true;
}

static bool is_in_every_jail(const char *path)
{
    return path_is_within(path, "/usr") || path_is_within(path, "/bin") ||
           path_is_within(path, "/sbin") || path_is_within(path, "/lib");
}

/* The jail's own folders come first, since a program there needs no grant. */
static const char *find_program(struct arena *arena, const struct server *server, const char *word)
{
    const char *search = tool_settings_variable("PATH", "");
    struct list folders =
        string_split(arena, arena_format(arena, "/usr/local/bin:/usr/bin:%s", search), ":");

    if (word[0] == '/')
        return access(word, X_OK) == 0 ? word : NULL;
    if (strchr(word, '/') != NULL)
        folders = WORDS(arena, server->request.settings.workdir);
    for (size_t index = 0; index < folders.count; index++) {
        const char *path = path_join(arena, folders.items[index], word);

        if (path[0] == '/' && access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

bool host_files_resolve(struct arena *arena, uid_t author, struct server *server)
{
    if (!read_env_files(arena, author, server))
        return false;
    if (server->form != SERVER_PLAIN)
        return true;

    const char *program = find_program(arena, server, server->request.arguments.items[0]);
    char real[PATH_MAX];

    if (program == NULL || realpath(program, real) == NULL)
        return server_refuse(server, "its command is no program of this host; install it, or give "
                                     "its absolute path");
    server->request.arguments.items[0] = program;
    server_want_path(server, program, program, false);
    if (is_in_every_jail(program) && !is_in_every_jail(real))
        server_want_path(server, arena_format(arena, "%s", real), arena_format(arena, "%s", real),
                         false);
    return true;
}

/* A script needs the files beside it, and a program in bin/ the whole installation. */
static const char *code_folder(struct arena *arena, const struct server *server, const char *path)
{
    const char *folder = string_folder(arena, path);
    const char *ending = strrchr(basename(path), '.');

    if (server->form != SERVER_PLAIN || strcmp(folder, "/") == 0)
        return path;
    if (strcmp(basename(folder), "bin") == 0)
        return string_folder(arena, folder);
    return ending != NULL &&
                   string_is_among(ending, STRINGS(".js", ".mjs", ".cjs", ".ts", ".py", ".rb"))
               ? folder
               : path;
}

/* A key may start with a slash too. What is hidden among the arguments must exist to be a path. */
static bool is_hidden(struct arena *arena, const struct server *server, const char *path)
{
    bool any_hidden;
    struct list shown = replacement_arguments(arena, server, &any_hidden);

    for (size_t index = 0; index < shown.count; index++)
        if (string_ends_with(server->request.arguments.items[index], path) &&
            !string_ends_with(shown.items[index], path))
            return !file_exists(path);
    return replacement_may_be_secret(server, path);
}

struct list host_files_proposals(struct arena *arena, const struct server *server)
{
    struct list proposals = {0};
    struct list seen = {0};

    for (size_t index = 0; index < server->path_count; index++) {
        const struct wanted_path *path = &server->paths[index];
        bool keeps_place = strcmp(path->host, path->inside) == 0;
        const char *grant = keeps_place ? code_folder(arena, server, path->host)
                                        : arena_format(arena, "%s:%s", path->host, path->inside);

        if ((keeps_place && is_in_every_jail(path->host)) || list_contains(&seen, grant) ||
            is_hidden(arena, server, path->host))
            continue;
        list_append(arena, &seen, grant);
        list_append(arena, &proposals,
                    arena_format(arena, "[%s] path%zu = %s", path->writable ? "write" : "read",
                                 seen.count, grant));
    }
    return proposals;
}

static bool ends_with_words(struct arena *arena, const struct list *command,
                            const struct list *words)
{
    return string_ends_with(compose_command(arena, command), compose_command(arena, words));
}

bool host_files_have_plugin(struct arena *arena, const struct server *server)
{
    const struct source_request *request = &server->request;
    struct manifest manifest;
    struct release release;
    struct problem ignored;

    if (!manifest_load(arena, request->name, &manifest, &ignored) ||
        !list_contains(&manifest.profiles, request->profiles.items[0]) ||
        !ends_with_words(arena, &manifest.command, &request->arguments))
        return false;
    if (server->form == SERVER_PLAIN)
        return manifest.command.count == request->arguments.count;
    return release_load(arena, store_folder_path(arena, request->name), &release, &ignored) &&
           release.source.kind == request->kind &&
           strcmp(release.source.reference, request->reference) == 0;
}
