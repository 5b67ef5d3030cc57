/* The host's signature policy, registries, certificates and logins, moved to where skopeo looks
 * for an ordinary user's. */
#include "admin/parser/document.h"
#include "admin/sources/tool_settings.h"
#include "lib/base/strings.h"
#include "lib/os/file.h"
#include "lib/policy/path.h"
#include "lib/policy/text.h"
#include "lib/policy/variables.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONFIG JOB_HOME "/.config/containers"

/* The administrator's own file of that name, or else the system's. */
static const char *config_path(struct arena *arena, const char *name)
{
    const char *own = tool_settings_in_home(arena, path_join(arena, ".config/containers", name));

    return file_exists(own) ? own : path_join(arena, "/etc/containers", name);
}

static bool copy_if_present(struct job *job, const char *source, const char *path)
{
    return access(source, R_OK) != 0 || job_copy(job, source, path);
}

static bool copy_keys(struct job *job, json_t *value, bool is_path)
{
    const char *inside;

    if (is_path && json_is_string(value)) {
        if (!tool_settings_copy_files(job, json_string_value(value), &inside))
            return false;
        json_string_set(value, inside);
    }
    for (size_t index = 0; index < json_array_size(value); index++)
        if (!copy_keys(job, json_array_get(value, index), is_path))
            return false;
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);

        if (!copy_keys(job, json_object_iter_value(at),
                       string_ends_with(key, "Path") || string_ends_with(key, "Paths")))
            return false;
    }
    return true;
}

/* The rules for local images go by path, and the jail sees such an image below JOB_GIVEN. */
static void move_scopes(struct arena *arena, json_t *transports)
{
    for (void *at = json_object_iter(transports); at; at = json_object_iter_next(transports, at)) {
        json_t *scopes = json_object_iter_value(at);

        if (!json_is_object(scopes))
            continue;

        json_t *moved = json_object();

        for (void *on = json_object_iter(scopes); on; on = json_object_iter_next(scopes, on)) {
            const char *scope = json_object_iter_key(on);

            json_object_set(moved,
                            scope[0] == '/' ? arena_format(arena, JOB_GIVEN "%s", scope) : scope,
                            json_object_iter_value(on));
        }
        json_object_iter_set_new(transports, at, moved);
    }
}

static bool copy_policy(struct job *job)
{
    const char *path = config_path(job->arena, "policy.json");
    struct problem error;
    json_t *policy = document_parse_file(TASK_JSON_UNIQUE_KEYS, path, &error);

    if (policy == NULL)
        return problem_set(job->problem,
                           "cannot read the signature policy %s: %s; see containers-policy.json(5)",
                           path, error.text);
    move_scopes(job->arena, json_object_get(policy, "transports"));

    char *text = copy_keys(job, policy, false) ? json_dumps(policy, 0) : NULL;
    bool good = text != NULL && job_write(job, CONFIG "/policy.json", text);

    free(text);
    json_decref(policy);
    return good;
}

/* Such a file says where a registry's signatures are kept, which may be a local folder. */
static bool copy_lookaside_file(struct job *job, const char *source, const char *path)
{
    struct list lines;

    if (!tool_settings_read_lines(job, source, &lines))
        return false;
    for (size_t index = 0; index < lines.count; index++) {
        const char *line = lines.items[index];
        const char *start = strstr(line, "file://");

        if (start == NULL || line[strspn(line, " \t")] == '#')
            continue;

        const char *url = string_before(job->arena, start, "\"' \t");
        const char *rest = start + strlen(url);

        if (!tool_settings_copy_files(job, url, &url))
            return false;
        lines.items[index] =
            arena_format(job->arena, "%.*s%s%s", (int)(start - line), line, url, rest);
    }
    return job_write(job, path, strings_join(job->arena, &lines, "\n"));
}

static bool copy_lookasides(struct job *job)
{
    const char *folder = config_path(job->arena, "registries.d");
    struct list names;

    if (!file_list_folder(job->arena, folder, &names, job->problem))
        return false;
    for (size_t index = 0; index < names.count; index++)
        if (string_ends_with(names.items[index], ".yaml") &&
            !copy_lookaside_file(job, path_join(job->arena, folder, names.items[index]),
                                 path_join(job->arena, CONFIG "/registries.d", names.items[index])))
            return false;
    return copy_if_present(job, "/var/lib/containers/sigstore",
                           JOB_HOME "/.local/share/containers/sigstore");
}

static bool copy_logins(struct job *job)
{
    struct arena *arena = job->arena;
    const char *runtime = tool_settings_variable("XDG_RUNTIME_DIR", NULL);
    const char *usual = runtime != NULL
                            ? path_join(arena, runtime, "containers/auth.json")
                            : arena_format(arena, "/run/containers/%u/auth.json", geteuid());
    const char *docker =
        tool_settings_variable("DOCKER_CONFIG", tool_settings_in_home(arena, ".docker"));

    variables_set(arena, &job->registry_variables, "XDG_RUNTIME_DIR", JOB_REGISTRY);
    return copy_if_present(job, tool_settings_variable("REGISTRY_AUTH_FILE", usual),
                           JOB_REGISTRY "/containers/auth.json") &&
           copy_if_present(job, tool_settings_in_home(arena, ".config/containers/auth.json"),
                           CONFIG "/auth.json") &&
           copy_if_present(job, path_join(arena, docker, "config.json"),
                           JOB_HOME "/.docker/config.json");
}

/* The system's drop-in files apply only if the system's main file is the one in use. */
static bool copy_registries(struct job *job)
{
    const char *main_file = config_path(job->arena, "registries.conf");

    return copy_if_present(job, tool_settings_variable("CONTAINERS_REGISTRIES_CONF", main_file),
                           CONFIG "/registries.conf") &&
           copy_if_present(job, arena_format(job->arena, "%s.d", main_file),
                           CONFIG "/registries.conf.d") &&
           copy_if_present(
               job, tool_settings_in_home(job->arena, ".config/containers/registries.conf.d"),
               CONFIG "/registries.conf.d");
}

bool tool_settings_for_skopeo(struct job *job)
{
    const char *certificates[] = {"/etc/docker/certs.d", "/etc/containers/certs.d",
                                  tool_settings_in_home(job->arena, ".config/containers/certs.d")};

    for (size_t index = 0; index < COUNT(certificates); index++)
        if (!copy_if_present(job, certificates[index], CONFIG "/certs.d"))
            return false;
    return copy_policy(job) && copy_registries(job) && copy_lookasides(job) && copy_logins(job);
}
