/* switchboard plugin add */
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "admin/cli/output.h"
#include "admin/diagnose/preview.h"
#include "admin/sources/sources.h"
#include "admin/store/compose.h"
#include "admin/store/library_check.h"
#include "admin/store/lock.h"
#include "admin/store/store.h"
#include "os/file.h"
#include "os/tree.h"
#include "policy/catalog.h"
#include "policy/path.h"
#include "policy/text.h"

#include <limits.h>
#include <sha2.h>
#include <stdlib.h>
#include <string.h>

struct add_arguments {
    const char *name;
    const char *path; /* of a library or a folder, or NULL */
    bool is_folder;
    bool pin;
    bool replace;
    struct manifest_draft draft;
    const char *references[SOURCE_IMAGE + 1];
    struct source_request source;
};

static bool parse(struct arena *arena, int argc, char **argv, struct add_arguments *given)
{
    struct manifest_draft *draft = &given->draft;
    const struct flag flags[] = {
        {"profile", .values = &draft->profiles},
        {"caller", .values = &draft->callers},
        {"env", .values = &draft->env},
        {"pass-env", .values = &draft->pass_env},
        {"read", .values = &draft->read},
        {"write", .values = &draft->write},
        {"socket", .values = &draft->sockets},
        {"host", .values = &draft->hosts},
        {"credential", .values = &draft->credentials},
        {"limit", .values = &draft->limits},
        {"workdir", .value = &draft->workdir},
        {"state", .given = &draft->state},
        {"pin", .given = &given->pin},
        {"replace", .given = &given->replace},
        {"npm", .value = &given->references[SOURCE_NPM]},
        {"python", .value = &given->references[SOURCE_PYTHON]},
        {"image", .value = &given->references[SOURCE_IMAGE]},
        {"entry", .value = &given->source.entry},
        {"runtime", .value = &given->source.runtime},
        {"with", .values = &given->source.extras},
        {"online-scripts", .given = &given->source.online_scripts},
        {0},
    };
    struct list operands;

    if (!options_parse(arena, argc, argv, &(struct options){flags, 1, 2, &draft->command},
                       &operands))
        return false;
    given->name = operands.items[0];
    given->path = operands.items[1];
    return true;
}

/* Whether anything but --profile and --pin asks for a manifest. */
static bool has_settings(const struct manifest_draft *draft)
{
    const struct list *lists[] = {
        &draft->callers, &draft->command, &draft->env,   &draft->pass_env,    &draft->read,
        &draft->write,   &draft->sockets, &draft->hosts, &draft->credentials, &draft->limits};

    for (size_t index = 0; index < COUNT(lists); index++)
        if (lists[index]->count > 0)
            return true;
    return draft->state || draft->workdir != NULL;
}

/* Returns what is wrong with this mix of arguments, or NULL. */
static const char *choose_source(struct add_arguments *given)
{
    struct source_request *source = &given->source;
    int origins = given->path != NULL;

    for (size_t kind = 0; kind < COUNT(given->references); kind++) {
        if (given->references[kind] != NULL) {
            source->kind = (enum source_kind)kind;
            source->reference = given->references[kind];
            origins++;
        }
    }
    if (origins > 1)
        return "give only one of a path, --npm, --python and --image";
    if (source->reference != NULL)
        return given->pin || given->replace
                   ? "--pin and --replace go with a path; for a new version of a package, use "
                     "'switchboard plugin update'"
                   : NULL;
    if (source->entry != NULL || source->runtime != NULL || source->extras.count > 0 ||
        source->online_scripts)
        return "--entry, --runtime, --with and --online-scripts go with --npm, --python or --image";
    if (given->draft.profiles.count > 0)
        return NULL;
    if (has_settings(&given->draft))
        return "a command or a setting needs a manifest, and a manifest names its profiles; add "
               "--profile=PROFILE";
    return origins == 0
               ? "give the plugin's name and then a library, a folder, --npm, --python or --image"
               : NULL;
}

static bool compute_pin(struct arena *arena, const struct add_arguments *given, const char **digest,
                        struct problem *problem)
{
    const char *library =
        given->is_folder ? path_join(arena, given->path, "plugin.so") : given->path;

    if (library == NULL)
        return problem_set(problem, "--pin needs the library's path; give it after the name");
    *digest = SHA256File(library, arena_allocate(arena, SHA256_DIGEST_STRING_LENGTH));
    return *digest != NULL || problem_set(problem, "cannot read %s: %m", library);
}

static bool write_manifest(struct arena *arena, struct add_arguments *given,
                           struct store_change *change, struct manifest *manifest,
                           struct problem *problem)
{
    struct manifest_draft *draft = &given->draft;

    for (size_t index = 0; index < draft->profiles.count; index++) {
        struct profile profile;

        if (!store_check_name("profile", draft->profiles.items[index], problem) ||
            !profile_load(arena, draft->profiles.items[index], &profile, problem))
            return false;
    }
    change->replace_manifest = given->replace;
    return (!given->pin || compute_pin(arena, given, &draft->sha256, problem)) &&
           compose_manifest(arena, given->name, draft, &change->manifest, problem) &&
           compose_read_manifest(arena, given->name, change->manifest, manifest, problem);
}

/* With --pin, the digest changes and the rest of the file stays as it was typed. */
static bool keep_manifest(struct arena *arena, struct add_arguments *given,
                          struct store_change *change, struct manifest *manifest,
                          struct problem *problem)
{
    const char *digest = "";
    char *text;

    if (!manifest_load(arena, given->name, manifest, problem))
        return false;
    if (manifest->sha256 == NULL)
        return !given->pin ||
               problem_set(problem, "there is no pin to move; add --profile=PROFILE for a new "
                                    "manifest that has one");
    if (!compute_pin(arena, given, &digest, problem))
        return false;
    if (strcmp(digest, manifest->sha256) == 0)
        return true;
    if (!given->pin)
        return problem_set(problem,
                           "%s pins another library; add --pin to move the pin to this one",
                           manifest->ini.path);
    if (!file_read(arena, manifest->ini.path, TEXT_MAX_FILE, &text, NULL, problem))
        return false;
    for (char *old = text; (old = strcasestr(old, manifest->sha256)) != NULL;)
        old = mempcpy(old, digest, SHA256_DIGEST_STRING_LENGTH - 1);
    change->manifest = text;
    change->replace_manifest = true;
    return true;
}

/* If the manifest names something below `top`, the new folder must hold it. */
static bool check_holds(struct arena *arena, const char *folder, const char *top, const char *named,
                        struct problem *problem)
{
    return named == NULL || !path_is_within(named, top) ||
           file_exists(arena_format(arena, "%s%s", folder, named + strlen(top))) ||
           problem_set(problem,
                       "the manifest names %s, which %s does not supply; check the folder, or give "
                       "a new manifest with --profile and --replace",
                       named, folder);
}

static bool check_folder(struct arena *arena, const char *folder, const struct manifest *manifest,
                         struct problem *problem)
{
    const char *installed = store_folder_path(arena, manifest->name);
    const char *library = path_join(arena, folder, "plugin.so");
    const char *const named[] = {manifest->library, manifest->directory, manifest->rootfs};

    if (manifest->library != NULL &&
        strcmp(manifest->library, store_library_path(arena, manifest->name)) == 0)
        return problem_set(problem,
                           "the manifest names %s, which a folder would replace; give a new "
                           "manifest with --profile and --replace",
                           manifest->library);
    for (size_t index = 0; index < COUNT(named); index++)
        if (!check_holds(arena, folder, installed, named[index], problem))
            return false;
    if (manifest->library != NULL || manifest->rootfs != NULL ||
        (manifest->directory != NULL && strcmp(manifest->directory, installed) != 0))
        return true;
    /* The program, and the script if the program is an interpreter. */
    if (manifest->command.count > 0)
        return check_holds(arena, folder, "/app", manifest->command.items[0], problem) &&
               check_holds(arena, folder, "/app", manifest->command.items[1], problem);
    if (!file_exists(library))
        return problem_set(problem,
                           "%s holds no plugin.so; for an ordinary server, add --profile=PROFILE "
                           "-- COMMAND, in which the folder is /app",
                           folder);
    return library_check(library, problem);
}

static bool check_library(struct arena *arena, const char *library, const struct manifest *manifest,
                          struct problem *problem)
{
    bool names_other_library =
        manifest->library != NULL &&
        strcmp(manifest->library, store_library_path(arena, manifest->name)) != 0;
    bool needs_folder =
        manifest->directory != NULL &&
        path_is_within(manifest->directory, store_folder_path(arena, manifest->name));

    if (!library_check(library, problem))
        return false;
    if (manifest->command.count > 0 || names_other_library || needs_folder)
        return problem_set(problem,
                           "the manifest's command, library or directory would not run %s; give a "
                           "manifest without them, with --profile and --replace",
                           library);
    return true;
}

/* Links are copied as links, so one that led out of the folder no longer finds the library. */
static bool check_copy(struct arena *arena, const char *draft, const struct manifest *manifest,
                       struct problem *problem)
{
    const char *library = path_join(arena, draft, "plugin.so");
    char folder[PATH_MAX];
    char real[PATH_MAX];

    if (manifest->command.count > 0 || !file_exists(library))
        return true;
    return (realpath(draft, folder) != NULL && realpath(library, real) != NULL &&
            path_is_within(real, folder)) ||
           problem_set(problem, "plugin.so is a link that would lead out of the folder's copy; put "
                                "the library itself there, or a relative link to a file inside");
}

static bool stage_files(struct arena *arena, const struct add_arguments *given,
                        const struct manifest *manifest, struct store_change *change,
                        struct problem *problem)
{
    struct problem ignored;

    if (given->path == NULL)
        return manifest->command.count > 0 || file_exists(store_library_path(arena, given->name)) ||
               file_exists(store_folder_path(arena, given->name)) ||
               problem_set(
                   problem,
                   "'%s' has nothing to run; give a library or a folder, or a command after --",
                   given->name);
    if (!given->is_folder) {
        change->library = given->path;
        return check_library(arena, given->path, manifest, problem);
    }
    if (!check_folder(arena, given->path, manifest, problem) ||
        !store_draft(arena, &change->draft, problem))
        return false;
    if (tree_copy(given->path, change->draft, problem) &&
        check_copy(arena, change->draft, manifest, problem))
        return true;
    tree_remove(change->draft, &ignored);
    return false;
}

static bool add_local(struct arena *arena, struct add_arguments *given, struct problem *problem)
{
    struct store_change change = {.name = given->name};
    struct manifest manifest;
    struct stat status;

    if (!store_check_name("plugin", given->name, problem) || !lock_take(problem))
        return false;
    if (given->path != NULL && stat(given->path, &status) != 0)
        return problem_set(problem, "cannot read %s: %m", given->path);
    given->is_folder = given->path != NULL && S_ISDIR(status.st_mode);

    bool existed = store_has(arena, given->name);
    bool is_settled = given->draft.profiles.count > 0
                          ? write_manifest(arena, given, &change, &manifest, problem)
                          : keep_manifest(arena, given, &change, &manifest, problem);

    if (!is_settled || !stage_files(arena, given, &manifest, &change, problem) ||
        !store_commit(arena, &change, problem))
        return false;
    output_line("%s %s, %s %s.", existed ? "Replaced" : "Added", given->name,
                manifest.exists ? "with the manifest" : "which has no manifest and runs under",
                manifest.exists ? catalog_manifest_path(arena, given->name) : "any profile");
    return true;
}

static bool add_published(struct arena *arena, const struct add_arguments *given,
                          struct problem *problem)
{
    struct addition addition = {.request = given->source};
    struct release release;

    addition.request.name = given->name;
    addition.request.profiles = given->draft.profiles;
    addition.request.arguments = given->draft.command;
    addition.request.settings = given->draft;
    addition.request.settings.command = (struct list){0};
    if (!sources_add(arena, &addition, &release, problem))
        return false;
    output_line("Added %s: %s@%s", given->name, release.package, release.version);
    output_line("Its arguments and grants go in %s", catalog_manifest_path(arena, given->name));
    /* Before the advice, which goes to stderr. */
    fflush(stdout);
    return true;
}

static int run_add(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct add_arguments given = {0};

    if (!parse(&arena, argc, argv, &given))
        return COMMAND_MISUSED;

    const char *misuse = choose_source(&given);

    if (misuse != NULL) {
        command_fail("%s", misuse);
        return COMMAND_MISUSED;
    }

    bool good = given.source.reference != NULL ? add_published(&arena, &given, &problem)
                                               : add_local(&arena, &given, &problem);

    if (good)
        preview_advise(&arena, given.name);
    return output_finish(&arena, good, &problem);
}

COMMAND(run_add, "plugin add",
        "NAME [PATH | --npm=PACKAGE | --python=PACKAGE | --image=REFERENCE]\n"
        "        [--profile=P]... [--caller=USER]... [--env=K=V]... [--pass-env=K]...\n"
        "        [--read=HOST[:INSIDE]]... [--write=HOST[:INSIDE]]... [--socket=HOST[:INSIDE]]...\n"
        "        [--host=NAME]... [--credential=K=HOSTS]... [--limit=KEY=VALUE]... [--state]\n"
        "        [--workdir=FOLDER] [--pin] [--replace] [--entry=NAME] [--runtime=PATH]\n"
        "        [--with=PACKAGE]... [--online-scripts] [-- WORD...]",
        "Install a library, a folder or a published server, and write its manifest.");
