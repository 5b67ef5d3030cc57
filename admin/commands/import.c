/* switchboard import: the report goes to stderr, and only the new entries to stdout. */
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "admin/import/host_files.h"
#include "admin/import/preflight.h"
#include "admin/import/replacement.h"
#include "admin/import/server.h"
#include "admin/parser/document.h"
#include "admin/parser/toml.h"
#include "admin/recipes/recipe.h"
#include "admin/sources/sources.h"
#include "admin/store/compose.h"
#include "admin/store/lock.h"
#include "admin/store/ownership.h"
#include "admin/store/redact.h"
#include "admin/store/store.h"
#include "lib/base/strings.h"
#include "lib/os/file.h"
#include "lib/policy/catalog.h"

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    CONFIG_LIMIT = 16 << 20
};

struct import {
    struct arena arena;
    struct problem problem;
    const char *profile;
    struct list only;
    uid_t author;
    bool is_toml;
    bool dry_run;
    bool adopts_state;
    bool online_scripts;
    struct list kept;   /* the labels of entries that stay as they are */
    struct list failed; /* those of them that stay unjailed */
};

static void report_names(struct arena *arena, const char *label, const char *title,
                         const struct list *variables)
{
    struct list names = {0};

    for (size_t index = 0; index < variables->count; index++)
        list_append(arena, &names, string_before(arena, variables->items[index], "="));
    if (names.count > 0)
        job_report(label, "%s: %s", title, strings_join(arena, &names, ", "));
}

static void describe(struct arena *arena, const struct server *server, const struct list *arguments,
                     const struct list *proposals)
{
    const struct source_request *request = &server->request;
    const char *label = server->label;

    if (server->form == SERVER_PUBLISHED)
        job_report(label, "becomes the plugin '%s', from --%s %s", request->name,
                   release_kind_name(request->kind), request->reference);
    else
        job_report(label, "becomes the plugin '%s', a program of this host", request->name);
    if (strcmp(server->place.items[0], "projects") == 0)
        job_report(label, "project: %s", server->place.items[1]);
    if (request->extras.count > 0)
        job_report(label, "with: %s", strings_join(arena, &request->extras, ", "));
    if (request->entry != NULL)
        job_report(label, "entry: %s", request->entry);
    if (arguments->count > 0)
        job_report(label, "%s: %s", server->form == SERVER_PLAIN ? "command" : "arguments",
                   compose_command(arena, arguments));
    if (server->request.settings.workdir != NULL)
        job_report(label, "working folder: %s", server->request.settings.workdir);
    report_names(arena, label, "secrets", &server->secrets);
    report_names(arena, label, "passed on from the client", &server->request.settings.pass_env);
    for (size_t index = 0; index < server->notes.count; index++)
        job_report(label, "note: %s", server->notes.items[index]);
    for (size_t index = 0, heading = 0; index < proposals->count; index++) {
        if (proposals->items[index][0] == '[')
            heading = index;
        else
            job_report(label, "proposed, not granted: %s %s", proposals->items[heading],
                       proposals->items[index]);
    }
    if (proposals->count > 0)
        job_report(label, "grants go in %s", catalog_manifest_path(arena, request->name));
}

/* Formats the proposed grants as manifest comments, which take effect when the semicolons are
 * removed. */
static const char *remarks(struct arena *arena, const struct list *proposals)
{
    if (proposals->count == 0)
        return NULL;
    return arena_format(
        arena,
        "\n; Proposed by import, and not granted. A path under [write] can be changed.\n; %s\n",
        strings_join(arena, proposals, "\n; "));
}

static bool install(struct import *import, const struct addition *addition, struct release *release)
{
    const struct source_request *request = &addition->request;
    struct arena *arena = &import->arena;
    struct problem *problem = &import->problem;

    if (import->adopts_state)
        return sources_add(arena, addition, release, problem) &&
               ownership_adopt_plugin(arena, request->name, problem);
    return ownership_check_plugin(arena, request->name, request->settings.state, &addition->secrets,
                                  problem) &&
           sources_add(arena, addition, release, problem);
}

static bool convert(struct import *import, struct server *server)
{
    struct arena *arena = &import->arena;
    struct list proposals = preflight_proposals(arena, server);
    struct addition addition = {server->request, server->secrets,
                                .remarks = remarks(arena, &proposals)};
    struct list arguments =
        redact_arguments(arena, &server->request.arguments, &server->secrets, &addition.is_private);
    struct release release;

    if (addition.is_private)
        list_append(arena, &server->notes,
                    "*** hides what may be a secret, so only root and the gateway may read the "
                    "manifest; but a "
                    "running server's arguments show in every process list");
    describe(arena, server, &arguments, &proposals);
    if (import->dry_run)
        return true;
    if (!install(import, &addition, &release))
        return server_refuse(server, arena_format(arena, "%s", import->problem.text));
    if (server->form == SERVER_PUBLISHED)
        job_report(server->label, "added %s@%s", release.package, release.version);
    else
        job_report(server->label, "added");
    return true;
}

/* Whether the plugin of that name runs the very source or command that the entry names. */
static bool was_imported(struct arena *arena, const struct server *server)
{
    const struct source_request *request = &server->request;
    struct manifest manifest;
    struct release release;
    struct problem ignored;

    if (!manifest_load(arena, request->name, &manifest, &ignored) ||
        !list_contains(&manifest.profiles, request->profiles.items[0]) ||
        !string_ends_with(compose_command(arena, &manifest.command),
                          compose_command(arena, &request->arguments)))
        return false;
    if (server->form == SERVER_PLAIN)
        return manifest.command.count == request->arguments.count;
    return release_load(arena, store_folder_path(arena, request->name), &release, &ignored) &&
           release.source.kind == request->kind &&
           strcmp(release.source.reference, request->reference) == 0;
}

/* Returns whether the server has a plugin now, or would have one. */
static bool import_server(struct import *import, struct server *server)
{
    struct arena *arena = &import->arena;
    struct source_request *request = &server->request;

    request->profiles = WORDS(arena, import->profile);
    request->author = import->author;
    request->online_scripts = import->online_scripts && !request->ignore_scripts;
    if (server->reason != NULL || !host_read_env_files(arena, import->author, server) ||
        !host_find_program(arena, server))
        return false;
    if (sources_name_is_free(arena, request->name))
        return host_find_paths(arena, server) && preflight_check(arena, server) &&
               convert(import, server);
    if (!was_imported(arena, server))
        return server_refuse(server,
                             arena_format(arena,
                                          "another plugin is called '%s'; rename the entry, "
                                          "or remove that plugin",
                                          request->name));
    job_report(server->label,
               "was imported before; the plugin '%s' and its secrets stay as they are",
               request->name);
    return true;
}

static void advise(struct arena *arena, const struct server *server)
{
    const char *advice =
        server->request.reference != NULL ? recipe_advice(arena, &server->request) : NULL;

    if (advice != NULL)
        job_report(server->label, "note: %s", advice);
}

static json_t *import_servers(struct import *import, const struct client_config *config)
{
    json_t *replacement = replacement_begin(config);

    for (size_t index = 0; index < config->count; index++) {
        struct server *server = &config->servers[index];
        bool is_chosen = import->only.count == 0 || list_contains(&import->only, server->label);

        if (is_chosen && import_server(import, server)) {
            advise(&import->arena, server);
            replacement_add(&import->arena, replacement, server);
            continue;
        }
        list_append(&import->arena, &import->kept, server->label);
        if (!is_chosen)
            continue;
        job_report(server->label, "not converted: %s", server->reason);
        advise(&import->arena, server);
        if (server->form == SERVER_REFUSED)
            list_append(&import->arena, &import->failed, server->label);
    }
    return replacement;
}

/* Takes over the document. */
static bool print_replacement(struct import *import, json_t *replacement)
{
    const char *text;
    bool good =
        !import->is_toml || toml_write(&import->arena, replacement, &text, &import->problem);

    if (!import->is_toml) {
        json_dumpf(replacement, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        text = "\n";
    }
    if (good)
        fputs(text, stdout);
    fflush(stdout);
    json_decref(replacement);
    return good;
}

static bool check_only(struct import *import, const struct client_config *config)
{
    struct list labels = {0};

    for (size_t index = 0; index < config->count; index++)
        list_append(&import->arena, &labels, config->servers[index].label);
    for (size_t index = 0; index < import->only.count; index++)
        if (!list_contains(&labels, import->only.items[index]))
            return problem_set(&import->problem, "no entry is called '%s'; the file has: %s",
                               import->only.items[index],
                               strings_join(&import->arena, &labels, ", "));
    return true;
}

static int import_document(struct import *import, const json_t *document, const char *path)
{
    struct arena *arena = &import->arena;
    struct list profiles = WORDS(arena, import->profile);
    const struct passwd *owner = getpwuid(import->author);
    const char *home = owner != NULL ? arena_format(arena, "%s", owner->pw_dir) : NULL;
    char real[PATH_MAX];
    struct client_config config;

    /* A pipe has no real path. */
    if (realpath(path, real) == NULL)
        snprintf(real, sizeof real, "%s", path);
    if (!client_config_read(arena, document, real, home, &config, &import->problem) ||
        !check_only(import, &config) ||
        !sources_check_profiles(arena, &profiles, &import->problem) ||
        (!import->dry_run && !lock_take(&import->problem)) ||
        !print_replacement(import, import_servers(import, &config)))
        return command_fail("%s", import->problem.text);
    if (import->kept.count > 0)
        job_report("switchboard", "the output leaves out these entries; keep them as they are: %s",
                   strings_join(arena, &import->kept, ", "));
    if (import->dry_run)
        job_report("switchboard", "this was a dry run, so nothing was changed");
    if (import->failed.count == 0)
        return COMMAND_OK;
    return command_fail("these stay unjailed, for the reasons above: %s",
                        strings_join(arena, &import->failed, ", "));
}

/* A copy or a pipe may lack the .toml suffix, so this also looks for Codex's table heading, with
 * which no line of JSON can begin. */
static bool is_toml(const char *path, const char *text)
{
    return string_ends_with(path, ".toml") || string_starts_with(text, "[mcp_servers") ||
           strstr(text, "\n[mcp_servers") != NULL;
}

static int import_file(struct import *import, const char *path)
{
    int descriptor = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    json_t *document = NULL;
    struct stat status;
    char *bytes;
    size_t size;

    if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        file_close(descriptor);
        return command_fail("cannot read %s: %m", path);
    }
    import->author = status.st_uid;
    if (file_read_descriptor(&import->arena, descriptor, path, CONFIG_LIMIT, &bytes, &size,
                             &import->problem)) {
        import->is_toml = is_toml(path, bytes);
        document = import->is_toml
                       ? toml_parse(&import->arena, bytes, size, path, &import->problem)
                       : document_parse(TASK_RELAXED_JSON, bytes, size, path, &import->problem);
    }
    file_close(descriptor);
    if (document == NULL)
        return command_fail("%s", import->problem.text);

    int code = import_document(import, document, path);

    json_decref(document);
    return code;
}

static int import_command(int argc, char **argv)
{
    struct import import = {0};
    const struct flag flags[] = {
        {"profile", .value = &import.profile},
        {"only", .values = &import.only},
        {"adopt-state", .given = &import.adopts_state},
        {"dry-run", .given = &import.dry_run},
        {"online-scripts", .given = &import.online_scripts},
        {0},
    };
    struct list operands = {0};
    int code = COMMAND_MISUSED;

    if (options_parse(&import.arena, argc, argv, &(struct options){flags, 1, 1, NULL}, &operands))
        code = import_file(&import, operands.items[0]);
    arena_free(&import.arena);
    return code;
}

COMMAND(import_command, "import",
        "FILE --profile=NAME [--only=SERVER]... [--dry-run] [--online-scripts]\n"
        "        [--adopt-state]",
        "Turn the servers in a client's configuration into plugins, and print their new entries.");
