/* Converts `docker run`. Its options never widen the jail: mounts only become proposals. */
#include "admin/import/server.h"
#include "base/strings.h"
#include "policy/variables.h"

#include <string.h>

/* What these ask for is for the profile and the manifest to decide. */
static const char *const overruled_options[] = {
    "--network", "--net",   "--add-host", "--dns",    "-p",     "--publish",
    "-u",        "--user",  "-m",         "--memory", "--cpus", "--pids-limit",
    "--cap-add", "--tmpfs", "--shm-size", NULL};

static const struct runner_options docker_options = {
    .runner = "docker run",
    .switches = STRINGS("-i", "--interactive", "-t", "--tty", "-it", "-ti", "--rm", "--init",
                        "--read-only", "-q", "--quiet"),
    .valued = STRINGS("-e", "--env", "--env-file", "-v", "--volume", "--mount", "-w", "--workdir",
                      "--entrypoint", "--name", "--pull", "--platform", "-l", "--label",
                      "--cap-drop", "--security-opt", "--log-driver"),
    .also_valued = overruled_options,
};

/* Only the variables that -e names reach a container. The entry's own are the docker client's. */
static bool read_variables(struct arena *arena, struct server *server, const struct list *found,
                           const struct list *variables)
{
    struct list values = server_option_values(arena, found, STRINGS("-e", "--env"));

    for (size_t index = 0; index < values.count; index++) {
        const char *name = string_before(arena, values.items[index], "=");
        const char *rest = values.items[index] + strlen(name);

        if (!server_set_variable(arena, server, name,
                                 *rest == '=' ? rest + 1 : variables_get(variables, name)))
            return false;
    }
    values = server_option_values(arena, found, STRINGS("--env-file"));
    strings_append_all(arena, &server->env_files, &values, 0);
    return true;
}

static void want_mount(struct arena *arena, struct server *server, const char *host,
                       const char *inside, bool writable)
{
    if (host == NULL || inside == NULL || host[0] != '/' || server_has_reference(host))
        list_append(arena, &server->notes,
                    "a volume is no absolute path of this host; grant a folder in its place, or "
                    "set 'state = yes' for a lasting /state");
    else if (string_is_among(basename(host), STRINGS("docker.sock", "podman.sock")))
        list_append(arena, &server->notes,
                    "it asks for the container engine's socket, which would undo the jail");
    else
        server_want_path(server, host, inside, writable);
}

/* HOST:INSIDE[:ro,...] */
static void read_volume(struct arena *arena, struct server *server, const char *value)
{
    struct list parts = string_split(arena, value, ":");
    struct list flags = string_split(arena, parts.count > 2 ? parts.items[2] : "", ",");

    want_mount(arena, server, parts.count > 1 ? parts.items[0] : NULL,
               parts.count > 1 ? parts.items[1] : NULL, !list_contains(&flags, "ro"));
}

/* type=bind,src=HOST,dst=INSIDE[,ro] */
static void read_mount(struct arena *arena, struct server *server, const char *value)
{
    struct list fields = string_split(arena, value, ",");
    const char *host = NULL;
    const char *inside = NULL;
    bool writable = true;

    for (size_t index = 0; index < fields.count; index++) {
        const char *key = string_before(arena, fields.items[index], "=");
        const char *rest = fields.items[index] + strlen(key);

        if (string_is_among(key, STRINGS("ro", "readonly")))
            writable = string_is_among(rest, STRINGS("=false", "=0"));
        else if (*rest != '\0' && string_is_among(key, STRINGS("src", "source")))
            host = rest + 1;
        else if (*rest != '\0' && string_is_among(key, STRINGS("dst", "destination", "target")))
            inside = rest + 1;
    }
    want_mount(arena, server, host, inside, writable);
}

static void read_other_options(struct arena *arena, struct server *server, const struct list *found)
{
    for (size_t index = 0; index < found->count; index++) {
        const char *name = string_before(arena, found->items[index], "=");
        const char *value = found->items[index] + strlen(name) + 1;

        if (string_is_among(name, STRINGS("-v", "--volume")))
            read_volume(arena, server, value);
        else if (strcmp(name, "--mount") == 0)
            read_mount(arena, server, value);
        else if (string_is_among(name, STRINGS("-w", "--workdir")))
            server->request.settings.workdir = value;
        else if (strcmp(name, "--entrypoint") == 0)
            server->request.entry = value;
        else if (string_is_among(name, overruled_options))
            list_append(arena, &server->notes,
                        arena_format(arena, "%s is left out, since the profile decides", name));
    }
}

bool server_read_docker_run(struct arena *arena, struct server *server, const struct list *words,
                            size_t next, const struct list *variables)
{
    struct list found = {0};

    if (!server_read_options(arena, server, &docker_options, words, &next, &found))
        return false;
    server->request.kind = SOURCE_IMAGE;
    server->request.reference = words->items[next];
    /* The entry's working folder was the docker client's. */
    server->request.settings.workdir = NULL;
    server->path_count = 0;
    read_other_options(arena, server, &found);
    return read_variables(arena, server, &found, variables) &&
           server_take_arguments(arena, server, words, next + 1);
}
