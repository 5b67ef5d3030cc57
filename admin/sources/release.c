#include "admin/sources/release.h"

#include "admin/parser/document.h"
#include "admin/sources/json_fields.h"
#include "admin/sources/kinds.h"
#include "admin/sources/tool_settings.h"
#include "lib/base/strings.h"
#include "lib/policy/path.h"

#include <stdlib.h>
#include <string.h>

#define RECORD_NAME "source.json"

static const struct {
    const char *name;
    bool (*preflight)(struct job *job, const struct source_request *source);
    bool (*build)(struct job *job, struct release *release);
} kinds[] = {
    [SOURCE_NPM] = {"npm", npm_preflight, npm_build},
    [SOURCE_PYTHON] = {"python", python_preflight, python_build},
    [SOURCE_IMAGE] = {"image", image_preflight, image_build},
};

const char *release_kind_name(enum source_kind kind)
{
    return kinds[kind].name;
}

const char *release_folder_key(enum source_kind kind)
{
    return kind == SOURCE_IMAGE ? "rootfs" : "directory";
}

const char *release_folder_name(enum source_kind kind)
{
    return kind == SOURCE_IMAGE ? "rootfs" : "app";
}

static bool save(struct job *job, const struct release *release)
{
    const struct source_request *source = &release->source;
    json_t *record =
        json_pack("{s:s, s:s, s:s, s:s, s:s?, s:s?, s:b, s:o, s:o, s:o, s:s?, s:o, s:s?, s:I}",
                  "kind", release_kind_name(source->kind), "reference", source->reference,
                  "package", release->package, "version", release->version, "entry", source->entry,
                  "runtime", source->runtime, "online_scripts", source->online_scripts, "with",
                  json_from_list(&source->extras), "program", json_from_list(&release->program),
                  "default_arguments", json_from_list(&release->default_arguments), "workdir",
                  release->workdir, "variables", json_from_list(&release->variables),
                  "runtime_folder", release->runtime_folder, "author", (json_int_t)source->author);

    json_object_set_new(record, "ignore_scripts", json_boolean(source->ignore_scripts));
    json_object_set_new(record, "script_env", json_from_list(&source->script_env));

    char *text = json_dumps(record, JSON_INDENT(2));
    bool good =
        text != NULL
            ? job_write(job, JOB_VERSION "/" RECORD_NAME, arena_format(job->arena, "%s\n", text))
            : problem_set(job->problem, "the source's path is not UTF-8; rename it");

    free(text);
    json_decref(record);
    return good;
}

static bool preflight(const struct job *real, const struct source_request *source)
{
    struct job job = {.arena = real->arena,
                      .problem = real->problem,
                      .name = source->name,
                      .is_quiet = true,
                      .is_for_trial = real->is_for_trial};

    return request_check(job.arena, source, job.problem) &&
           kinds[source->kind].preflight(&job, source);
}

bool release_preflight(struct arena *arena, const struct source_request *source,
                       struct problem *problem)
{
    return preflight(&(struct job){.arena = arena, .problem = problem}, source);
}

bool release_build(struct job *job, struct release *release)
{
    const struct source_request *source = &release->source;
    const char *folder = path_join(job->arena, JOB_VERSION, release_folder_name(source->kind));

    job->author = source->author;
    strings_append_all(job->arena, &job->script_variables, &source->script_env, 0);
    if (!preflight(job, source))
        return false;
    if (!job_make_folder(job, folder) || !tool_settings_for_network(job))
        return false;
    return kinds[source->kind].build(job, release) && save(job, release) &&
           job_check_interrupt(job);
}

static const char *copy_text(struct arena *arena, const json_t *record, const char *key)
{
    const char *text = json_text(record, key);

    return text != NULL ? arena_format(arena, "%s", text) : NULL;
}

bool release_load(struct arena *arena, const char *folder, struct release *release,
                  struct problem *problem)
{
    const char *path = path_join(arena, folder, RECORD_NAME);
    json_t *record = document_parse_file(TASK_JSON, path, problem);
    const char *kind = copy_text(arena, record, "kind");
    bool has_parser_failed = record == NULL && !document_is_at_fault(problem);

    *release = (struct release){
        .source.reference = copy_text(arena, record, "reference"),
        .source.entry = copy_text(arena, record, "entry"),
        .source.runtime = copy_text(arena, record, "runtime"),
        .source.ignore_scripts = json_is_true(json_object_get(record, "ignore_scripts")),
        .source.script_env = json_to_list(arena, json_object_get(record, "script_env")),
        .source.extras = json_to_list(arena, json_object_get(record, "with")),
        .source.author = (uid_t)json_integer_value(json_object_get(record, "author")),
        .package = copy_text(arena, record, "package"),
        .version = copy_text(arena, record, "version"),
        .program = json_to_list(arena, json_object_get(record, "program")),
        .default_arguments = json_to_list(arena, json_object_get(record, "default_arguments")),
        .workdir = copy_text(arena, record, "workdir"),
        .variables = json_to_list(arena, json_object_get(record, "variables")),
        .runtime_folder = copy_text(arena, record, "runtime_folder"),
    };
    json_decref(record);
    for (size_t index = 0; kind != NULL && index < COUNT(kinds); index++) {
        release->source.kind = (enum source_kind)index;
        if (strcmp(kind, kinds[index].name) == 0 && release->source.reference != NULL &&
            release->package != NULL && release->version != NULL)
            return true;
    }
    return !has_parser_failed && problem_set(problem, "%s is missing or damaged", path);
}
