/* npm packages: downloaded with scripts off, and then built with the network off. */
#include "admin/parser/document.h"
#include "admin/sources/json_fields.h"
#include "admin/sources/kinds.h"
#include "admin/sources/package.h"
#include "admin/sources/runtime.h"
#include "admin/sources/step.h"
#include "admin/sources/tool_settings.h"
#include "lib/base/strings.h"
#include "lib/os/file.h"
#include "lib/policy/path.h"
#include "lib/policy/variables.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define GUARD_FILE JOB_GIVEN "/no-programs.cjs"

enum {
    /* From this version on, npm refuses unknown flags and tarballs' URLs, and skips scripts. */
    NPM_WITH_CLOSED_DEFAULTS = 12
};

static struct list npm_command(struct job *job, const struct runtime *runtime, const char *verb)
{
    return WORDS(job->arena, path_join(job->arena, runtime->prefix, "bin/npm"), verb,
                 "--prefix=/app", "--global=false", "--location=project", "--bin-links",
                 "--no-audit", "--no-fund", "--no-update-notifier", "--logs-max=0");
}

/* To pack a folder or a git repository, many versions of npm run its scripts even when told to run
 * none. So during a download, Node is left no way to start a program. */
static bool forbid_programs(struct job *job)
{
    variables_set(job->arena, &job->registry_variables, "NODE_OPTIONS", "--require=" GUARD_FILE);
    return job_write(job, GUARD_FILE,
                     "require('child_process').ChildProcess.prototype.spawn = () => {\n"
                     "  throw new Error('no program may run during a download');\n"
                     "};\n");
}

static bool download(struct job *job, const struct runtime *runtime, const char *shown,
                     const char *package)
{
    struct arena *arena = job->arena;
    struct step step = {
        .title = arena_format(arena, "downloading %s", shown),
        .cure = "the lines above say why (for a git source, run 'npm pack' and add the tarball)",
        .access = STEP_WITH_REGISTRY,
        .command = npm_command(job, runtime, "install"),
    };
    struct list more =
        WORDS(arena, "--ignore-scripts", "--save", "--save-prod", "--save-exact",
              "--omit-lockfile-registry-resolved", "--cache=" JOB_HOME "/cache",
              "--userconfig=" NPM_USER_CONFIG, "--globalconfig=" NPM_GLOBAL_CONFIG, "--", package);

    strings_append_all(arena, &step.command, &more, 0);
    return step_run(job, &step);
}

static json_t *read_package_json(struct job *job, const char *path)
{
    char *text;
    size_t size;

    if (!job_read(job, JOB_APP, path, &text, &size))
        return NULL;

    json_t *description = document_parse(TASK_PACKAGE_JSON, text, size, path, job->problem);

    if (description == NULL && document_is_at_fault(job->problem))
        problem_set(job->problem, "%s is not JSON; tell the package's authors", path);
    return description;
}

/* Several names for one file are one program. */
static struct list list_programs(struct arena *arena, const char *package, json_t *bin)
{
    struct list programs = {0};
    bool is_one_file = true;

    if (json_is_string(bin))
        return WORDS(arena, basename(package));
    for (void *at = json_object_iter(bin); at != NULL; at = json_object_iter_next(bin, at)) {
        list_append(arena, &programs,
                    arena_format(arena, "%s", basename(json_object_iter_key(at))));
        if (!json_equal(json_object_iter_value(at), json_object_iter_value(json_object_iter(bin))))
            is_one_file = false;
    }
    return is_one_file && programs.count > 1 ? WORDS(arena, programs.items[0]) : programs;
}

/* Reads the installed package's name, version and programs. A tarball's path does not give the
 * name, so it is taken from the project's only dependency. */
static bool inspect(struct job *job, struct release *release, struct list *programs)
{
    struct arena *arena = job->arena;
    json_t *project = read_package_json(job, "package.json");
    void *first = json_object_iter(json_object_get(project, "dependencies"));
    const char *folder = first ? arena_format(arena, "%s", json_object_iter_key(first)) : NULL;

    if (project == NULL && job->problem->error_number != ENOENT)
        return false;
    json_decref(project);
    if (folder == NULL)
        return problem_set(job->problem, "npm installed nothing; look for 'dry-run' in your npmrc");

    json_t *description =
        read_package_json(job, arena_format(arena, "node_modules/%s/package.json", folder));
    const char *name = json_text(description, "name");
    const char *version = json_text(description, "version");

    if (description == NULL)
        return false;
    release->package = arena_format(arena, "%s", name != NULL ? name : folder);
    release->version = arena_format(arena, "%s", version != NULL ? version : "unversioned");
    *programs = list_programs(arena, release->package, json_object_get(description, "bin"));
    json_decref(description);
    return true;
}

/* bin/npm is a link to bin/npm-cli.js in npm's own package. 0 if that does not tell. */
static long major_version(struct arena *arena, const struct runtime *runtime)
{
    char real[PATH_MAX];

    if (realpath(path_join(arena, runtime->prefix, "bin/npm"), real) == NULL)
        return 0;

    const char *folder = string_folder(arena, string_folder(arena, real));
    struct problem ignored;
    json_t *description =
        document_parse_file(TASK_JSON, path_join(arena, folder, "package.json"), &ignored);
    const char *version = json_text(description, "version");
    long major = version != NULL ? strtol(version, NULL, 10) : 0;

    json_decref(description);
    return major;
}

/* Points node-gyp to Node's local headers, which it would otherwise download. The variable's name
 * changed with npm 12, and an older node-gyp reads only the old one. */
static void use_local_headers(struct job *job, const struct runtime *runtime, long major)
{
    const char *name = major >= NPM_WITH_CLOSED_DEFAULTS ? "npm_package_config_node_gyp_nodedir"
                                                         : "npm_config_nodedir";

    if (file_exists(path_join(job->arena, runtime->prefix, "include/node/node.h")) &&
        variables_get(&job->script_variables, name) == NULL)
        variables_set(job->arena, &job->script_variables, name, runtime->prefix);
}

static bool run_scripts(struct job *job, const struct runtime *runtime, bool online)
{
    struct arena *arena = job->arena;
    struct step step = {
        .title = online ? "running install scripts, with the network" : "running install scripts",
        .cure = online ? "the lines above say why; --script-env gives them a variable, and "
                         "--ignore-scripts leaves them out"
                       : "they may write only in the package's own folder and have no network; if "
                         "one must download something, add --online-scripts; --script-env gives "
                         "them a variable, and --ignore-scripts leaves them out",
        .access = online ? STEP_WITH_NETWORK : STEP_OFFLINE,
        .runs_scripts = true,
        .command = npm_command(job, runtime, "rebuild"),
    };
    struct list more = WORDS(arena, "--foreground-scripts", "--cache=" JOB_BUILD "/cache",
                             "--userconfig=" NPM_SCRIPT_CONFIG, "--globalconfig=/dev/null");

    strings_append_all(arena, &step.command, &more, 0);
    return step_run(job, &step);
}

/* npm also reads a bare OWNER/NAME as a repository on GitHub. */
static bool names_git_repository(struct arena *arena, const char *reference)
{
    static const char *const starts[] = {
        "git+", "git:", "git@", "github:", "gitlab:", "bitbucket:", "gist:", "sourcehut:"};
    const char *at = strchr(reference + 1, '@');
    bool is_aliased = at != NULL && strpbrk(string_before(arena, reference + 1, "@"), ":") == NULL;
    const char *origin = is_aliased && !string_starts_with(reference, "git@") ? at + 1 : reference;
    const char *place = string_before(arena, origin, "#");

    for (size_t index = 0; index < COUNT(starts); index++)
        if (string_starts_with(origin, starts[index]))
            return true;
    if (string_starts_with(place, "https://github.com/"))
        return string_split(arena, place + strlen("https://"), "/").count == 3;
    return string_ends_with(place, ".git") ||
           (place[0] != '@' && strchr(place, '/') != NULL && strchr(place, ':') == NULL);
}

static bool check_package(struct job *job, const char *reference)
{
    const char *path = reference_local_path(reference);
    struct stat status;

    if (path != NULL && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return problem_set(job->problem, "%s is a folder; run 'npm pack' there and add the tarball",
                           reference);
    if (path != NULL)
        return package_check_present(path, job->problem);
    return !names_git_repository(job->arena, reference) ||
           problem_set(job->problem,
                       "%s is a git repository, whose code npm would run during the download; "
                       "clone it, run 'npm pack' there and add the tarball",
                       reference);
}

bool npm_preflight(struct job *job, const struct source_request *source)
{
    struct list references = request_references(job->arena, source);
    struct runtime runtime;

    for (size_t index = 0; index < references.count; index++)
        if (!check_package(job, references.items[index]))
            return false;
    if (!runtime_find(job, "node", source->runtime, &runtime))
        return false;
    return access(path_join(job->arena, runtime.prefix, "bin/npm"), X_OK) == 0 ||
           problem_set(job->problem, "there is no npm beside %s; install it ('apt install npm')",
                       runtime.program);
}

bool npm_build(struct job *job, struct release *release)
{
    struct source_request *source = &release->source;
    struct runtime runtime;
    struct list packages;
    struct list programs = {0};

    if (!runtime_find(job, "node", source->runtime, &runtime))
        return false;

    long major = major_version(job->arena, &runtime);

    use_local_headers(job, &runtime, major);
    source->runtime = runtime.found;
    if (!tool_settings_for_npm(job, runtime.prefix, major >= NPM_WITH_CLOSED_DEFAULTS) ||
        !forbid_programs(job) || !package_locate(job, release, &packages) ||
        !download(job, &runtime, source->reference, packages.items[0]) ||
        !inspect(job, release, &programs))
        return false;
    for (size_t index = 1; index < packages.count; index++)
        if (!download(job, &runtime, source->extras.items[index - 1], packages.items[index]))
            return false;
    if (source->ignore_scripts)
        job_report(job->name, "leaving out install scripts");
    else if (!run_scripts(job, &runtime, source->online_scripts))
        return false;
    return package_choose_program(job, release, "node_modules/.bin", &programs);
}

static bool is_exact(struct arena *arena, const char *version)
{
    struct list parts = string_split(arena, string_before(arena, version, "-+"), ".");

    return parts.count == 3 && string_is_made_of(version, ".-+=") &&
           isdigit((unsigned char)parts.items[2][0]);
}

const char *npm_next(struct arena *arena, const struct release *release, const char *version)
{
    const char *reference = release->source.reference;
    size_t length = strlen(release->package);

    if (!string_starts_with(reference, release->package) || strchr("@", reference[length]) == NULL)
        return version == NULL ? reference : NULL;
    if (version != NULL)
        return arena_format(arena, "%s@%s", release->package, version);
    return reference[length] == '@' && is_exact(arena, reference + length + 1) ? release->package
                                                                               : reference;
}
