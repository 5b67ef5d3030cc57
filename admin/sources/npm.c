/* npm packages: downloaded with scripts off, and then built with the network off. */
#include "admin/sources/json_fields.h"
#include "admin/sources/kinds.h"
#include "admin/sources/package.h"
#include "admin/sources/runtime.h"
#include "admin/sources/step.h"
#include "admin/sources/tool_settings.h"
#include "base/strings.h"
#include "os/file.h"
#include "policy/path.h"
#include "policy/variables.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define GUARD_FILE JOB_GIVEN "/no-programs.cjs"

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
    struct stat status;

    if (package[0] == '/' && stat(job_path(job, package), &status) == 0 && S_ISDIR(status.st_mode))
        return problem_set(job->problem, "%s is a folder; run 'npm pack' there and add the tarball",
                           shown);
    strings_append_all(arena, &step.command, &more, 0);
    return step_run(job, &step);
}

static json_t *read_package_json(struct job *job, const char *path)
{
    char *text;
    size_t size;

    if (!job_read(job, "/version/app", path, &text, &size))
        return NULL;

    /* npm itself accepts a byte-order mark and repeated keys. */
    size_t skipped = string_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    json_t *description = json_loadb(text + skipped, size - skipped, JSON_ALLOW_NUL, NULL);

    if (description == NULL)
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

/* The only dependency so far is the package, whose name a tarball's path does not give. */
static bool inspect(struct job *job, struct release *release, struct list *programs)
{
    struct arena *arena = job->arena;
    json_t *project = read_package_json(job, "package.json");
    void *first = json_object_iter(json_object_get(project, "dependencies"));
    const char *folder = first ? arena_format(arena, "%s", json_object_iter_key(first)) : NULL;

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

static bool run_scripts(struct job *job, const struct runtime *runtime, bool online)
{
    struct arena *arena = job->arena;
    struct step step = {
        .title = online ? "running install scripts, with the network" : "running install scripts",
        .cure = online ? NULL
                       : "they may write only in the package's own folder and have no network; if "
                         "one must download something, add --online-scripts",
        .access = online ? STEP_WITH_NETWORK : STEP_OFFLINE,
        .command = npm_command(job, runtime, "rebuild"),
    };
    struct list more = WORDS(arena, "--foreground-scripts", "--cache=" JOB_BUILD "/cache",
                             "--userconfig=" NPM_SCRIPT_CONFIG, "--globalconfig=/dev/null");

    /* Otherwise node-gyp downloads the headers that are here already. */
    if (file_exists(path_join(arena, runtime->prefix, "include/node/node.h")))
        list_append(arena, &more, arena_format(arena, "--nodedir=%s", runtime->prefix));
    strings_append_all(arena, &step.command, &more, 0);
    return step_run(job, &step);
}

bool npm_build(struct job *job, struct release *release)
{
    struct source_request *source = &release->source;
    struct runtime runtime;
    struct list packages;
    struct list programs = {0};

    if (!runtime_find(job, "node", source->runtime, &runtime))
        return false;
    if (access(path_join(job->arena, runtime.prefix, "bin/npm"), X_OK) != 0)
        return problem_set(job->problem,
                           "there is no npm beside %s; install it ('apt install npm')",
                           runtime.program);
    source->runtime = runtime.found;
    if (!tool_settings_for_npm(job, runtime.prefix) || !forbid_programs(job) ||
        !package_locate(job, release, &packages) ||
        !download(job, &runtime, source->reference, packages.items[0]) ||
        !inspect(job, release, &programs))
        return false;
    for (size_t index = 1; index < packages.count; index++)
        if (!download(job, &runtime, source->extras.items[index - 1], packages.items[index]))
            return false;
    return run_scripts(job, &runtime, source->online_scripts) &&
           package_choose_program(job, release, "node_modules/.bin", &programs);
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
