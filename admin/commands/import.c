/* switchboard import: the report goes to stderr, and only the replacement JSON to stdout. */
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "admin/import/host_files.h"
#include "admin/import/relaxed_json.h"
#include "admin/import/replacement.h"
#include "admin/import/server.h"
#include "admin/sources/sources.h"
#include "admin/store/compose.h"
#include "admin/store/lock.h"
#include "admin/store/store.h"
#include "base/escape.h"
#include "base/strings.h"
#include "os/file.h"
#include "policy/catalog.h"

#include <fcntl.h>
#include <stdio.h>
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
    bool dry_run;
    bool online_scripts;
    struct list kept;   /* the labels of entries that stay as they are */
    struct list failed; /* those of them that stay unjailed */
};

static void say_names(struct arena *arena, const char *label, const char *title,
                      const struct list *variables)
{
    struct list names = {0};

    for (size_t index = 0; index < variables->count; index++)
        list_append(arena, &names, string_before(arena, variables->items[index], "="));
    if (names.count > 0)
        job_say(label, "%s: %s", title, strings_join(arena, &names, ", "));
}

static void describe(struct arena *arena, const struct server *server, const struct list *arguments,
                     const struct list *proposals)
{
    const struct source_request *request = &server->request;
    const char *label = server->label;

    if (server->form == SERVER_PUBLISHED)
        job_say(label, "becomes the plugin '%s', from --%s %s", request->name,
                release_kind_name(request->kind), request->reference);
    else
        job_say(label, "becomes the plugin '%s', a program of this host", request->name);
    if (request->extras.count > 0)
        job_say(label, "with: %s", strings_join(arena, &request->extras, ", "));
    if (request->entry != NULL)
        job_say(label, "entry: %s", request->entry);
    if (arguments->count > 0)
        job_say(label, "%s: %s", server->form == SERVER_PLAIN ? "command" : "arguments",
                compose_command(arena, arguments));
    if (server->request.settings.workdir != NULL)
        job_say(label, "working folder: %s", server->request.settings.workdir);
    say_names(arena, label, "secrets", &server->secrets);
    say_names(arena, label, "passed on from the client", &server->request.settings.pass_env);
    for (size_t index = 0; index < server->notes.count; index++)
        job_say(label, "note: %s", server->notes.items[index]);
    for (size_t index = 0; index < proposals->count; index++)
        job_say(label, "proposed, not granted: %s", proposals->items[index]);
    if (proposals->count > 0)
        job_say(label, "grants go in %s", catalog_manifest_path(arena, request->name));
}

/* The proposals as comments that work once their semicolons are removed. */
static const char *remarks(struct arena *arena, const struct list *proposals)
{
    static const char *const sections[] = {"[read]", "[write]"};
    const char *text =
        "\n; Proposed by import, and not granted. A path under [write] can be changed.\n";

    for (size_t section = 0; section < COUNT(sections); section++) {
        const char *heading = arena_format(arena, "; %s\n", sections[section]);

        for (size_t index = 0; index < proposals->count; index++) {
            char escaped[LINE_SIZE];

            if (!string_starts_with(proposals->items[index], sections[section]))
                continue;
            escape_string(escaped, sizeof escaped, strchr(proposals->items[index], ' ') + 1);
            text = arena_format(arena, "%s%s; %s\n", text, heading, escaped);
            heading = "";
        }
    }
    return proposals->count > 0 ? text : NULL;
}

static bool convert(struct import *import, struct server *server)
{
    struct arena *arena = &import->arena;
    struct list proposals = host_files_proposals(arena, server);
    struct addition addition = {server->request, server->secrets,
                                .remarks = remarks(arena, &proposals)};
    struct list arguments = replacement_arguments(arena, server, &addition.is_private);
    struct release release;

    if (addition.is_private)
        list_append(arena, &server->notes,
                    "*** hides what may be a secret, so only root may read the manifest; but a "
                    "running server's arguments show in every process list");
    describe(arena, server, &arguments, &proposals);
    if (import->dry_run)
        return true;
    if (!sources_add(arena, &addition, &release, &import->problem))
        return server_refuse(server, arena_format(arena, "%s", import->problem.text));
    if (server->form == SERVER_PUBLISHED)
        job_say(server->label, "added %s@%s", release.package, release.version);
    else
        job_say(server->label, "added");
    return true;
}

/* Returns whether the server has a plugin now, or would have one. */
static bool import_server(struct import *import, struct server *server)
{
    struct arena *arena = &import->arena;

    server->request.profiles = WORDS(arena, import->profile);
    server->request.author = import->author;
    server->request.online_scripts = import->online_scripts;
    if (server->reason != NULL || !host_files_resolve(arena, import->author, server))
        return false;
    if (!store_has(arena, server->request.name))
        return convert(import, server);
    if (!host_files_have_plugin(arena, server))
        return server_refuse(server,
                             arena_format(arena,
                                          "another plugin is called '%s'; rename the entry, "
                                          "or remove that plugin",
                                          server->request.name));
    job_say(server->label, "was imported before; the plugin '%s' and its secrets stay as they are",
            server->request.name);
    return true;
}

static json_t *import_servers(struct import *import, const struct client_config *config)
{
    json_t *entries = json_object();

    for (size_t index = 0; index < config->count; index++) {
        struct server *server = &config->servers[index];
        bool is_chosen = import->only.count == 0 || list_contains(&import->only, server->label);

        if (is_chosen && import_server(import, server)) {
            json_object_set_new(entries, server->label,
                                replacement_entry(&import->arena, server, import->profile));
            continue;
        }
        list_append(&import->arena, &import->kept, server->label);
        if (!is_chosen)
            continue;
        job_say(server->label, "not converted: %s", server->reason);
        if (server->form == SERVER_REFUSED)
            list_append(&import->arena, &import->failed, server->label);
    }
    return entries;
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
    struct client_config config;

    if (!client_config_read(arena, document, path, &config, &import->problem) ||
        !check_only(import, &config) ||
        !sources_check_profiles(arena, &profiles, &import->problem) ||
        (!import->dry_run && !lock_take(&import->problem)))
        return command_fail("%s", import->problem.text);

    json_t *replacement = replacement_document(arena, &config, import_servers(import, &config));

    json_dumpf(replacement, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
    fflush(stdout);
    json_decref(replacement);
    if (import->kept.count > 0)
        job_say("switchboard", "the new JSON leaves out these entries; keep them as they are: %s",
                strings_join(arena, &import->kept, ", "));
    if (import->dry_run)
        job_say("switchboard", "this was a dry run, so nothing was changed");
    if (import->failed.count == 0)
        return COMMAND_OK;
    return command_fail("these stay unjailed, for the reasons above: %s",
                        strings_join(arena, &import->failed, ", "));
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
                             &import->problem))
        document = relaxed_json_parse(&import->arena, bytes, size, path, &import->problem);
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
        "FILE --profile=NAME [--only=SERVER]... [--dry-run] [--online-scripts]",
        "Turn the servers in a client's JSON file into plugins, and print the new JSON.");
