#include "admin/sources/tool_settings.h"

#include "lib/base/strings.h"
#include "lib/os/file.h"
#include "lib/policy/path.h"
#include "lib/policy/text.h"
#include "lib/policy/variables.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const proxy_variables[] = {"http_proxy", "https_proxy", "all_proxy",
                                              "no_proxy",   "HTTP_PROXY",  "HTTPS_PROXY",
                                              "ALL_PROXY",  "NO_PROXY",    NULL};
static const char *const authority_variables[] = {"SSL_CERT_FILE",       "SSL_CERT_DIR",
                                                  "REQUESTS_CA_BUNDLE",  "CURL_CA_BUNDLE",
                                                  "NODE_EXTRA_CA_CERTS", NULL};
static const char *const npm_script_keys[] = {"ignore-scripts",
                                              "allow-scripts",
                                              "allow-scripts[]",
                                              "strict-allow-scripts",
                                              "dangerously-allow-all-scripts",
                                              NULL};
static const char *const pip_file_keys[] = {
    "cert", "client-cert", "find-links", "index-url", "extra-index-url", "constraint", NULL};

const char *tool_settings_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value != NULL && *value != '\0' ? value : otherwise;
}

const char *tool_settings_in_home(struct arena *arena, const char *path)
{
    return path_join(arena, tool_settings_variable("HOME", "/root"), path);
}

bool tool_settings_read_lines(struct job *job, const char *path, struct list *lines)
{
    char *text = "";

    if (access(path, R_OK) == 0 &&
        !file_read(job->arena, path, TEXT_MAX_FILE, &text, NULL, job->problem))
        return false;
    *lines = string_split(job->arena, text, "\r\n");
    return true;
}

/* The existing file that a word names, or NULL. */
static const char *named_file(struct arena *arena, const char *word)
{
    const char *path = string_starts_with(word, "file://") ? word + strlen("file://") : word;

    if (string_starts_with(path, "~/"))
        path = tool_settings_in_home(arena, path + 2);
    return path[0] == '/' && access(path, F_OK) == 0 ? path : NULL;
}

bool tool_settings_copy_files(struct job *job, const char *value, const char **given)
{
    struct arena *arena = job->arena;
    const char *whole = text_unquote(arena, text_trim(arena_format(arena, "%s", value)));
    struct list words = named_file(arena, whole) != NULL ? WORDS(arena, whole)
                                                         : string_split(arena, value, " \t\n");

    for (size_t index = 0; index < words.count; index++) {
        const char *path = named_file(arena, words.items[index]);
        const char *scheme = string_starts_with(words.items[index], "file:") ? "file://" : "";
        const char *inside;

        if (path == NULL)
            continue;
        if (!job_copy_in(job, JOB_REGISTRY, path, &inside))
            return false;
        words.items[index] = arena_format(arena, "%s%s", scheme, inside);
    }
    *given = strings_join(arena, &words, " ");
    return true;
}

static bool copy_authorities(struct job *job, const char *name, const char *value)
{
    struct list paths = string_split(job->arena, value, ":");

    for (size_t index = 0; index < paths.count; index++) {
        const char *inside = arena_format(job->arena, JOB_GIVEN "/%s.%zu", name, index);

        if (access(paths.items[index], F_OK) == 0 && !job_copy(job, paths.items[index], inside))
            return false;
        paths.items[index] = inside;
    }
    variables_set(job->arena, &job->network_variables, name, strings_join(job->arena, &paths, ":"));
    return true;
}

bool tool_settings_for_network(struct job *job)
{
    for (char **variable = environ; *variable != NULL; variable++) {
        const char *name = string_before(job->arena, *variable, "=");
        const char *value = tool_settings_variable(name, NULL);

        if (value != NULL && string_is_among(name, proxy_variables))
            variables_set(job->arena, &job->network_variables, name, value);
        if (value != NULL && string_is_among(name, authority_variables) &&
            !copy_authorities(job, name, value))
            return false;
    }
    return true;
}

/* Both tools take keys in any case, and with underscores for hyphens. */
static const char *plain_key(struct arena *arena, const char *typed)
{
    char *key = text_trim(arena_format(arena, "%s", typed));

    for (char *at = key; *at != '\0'; at++)
        *at = (char)(*at == '_' && at != key ? '-' : tolower((unsigned char)*at));
    return key;
}

/* npm fills in ${NAME} and ${NAME?} itself, which is how tokens usually reach it. */
static void pass_referenced(struct job *job, const char *line)
{
    for (const char *at = strstr(line, "${"); at != NULL; at = strstr(at + 1, "${")) {
        const char *name = string_before(job->arena, at + 2, "?}");
        const char *value = variables_name_is_valid(name) ? getenv(name) : NULL;
        bool is_set_elsewhere = string_is_among(name, STRINGS("HOME", "PATH", "TMPDIR")) ||
                                string_is_among(name, proxy_variables);

        if (value != NULL && !is_set_elsewhere)
            variables_set(job->arena, &job->registry_variables, name, value);
    }
}

static bool write_npmrc(struct job *job, struct list *lines, const char *path, struct list *scripts)
{
    struct arena *arena = job->arena;

    for (size_t index = 0; index < lines->count; index++) {
        const char *line = lines->items[index];
        const char *typed = string_before(arena, line, "=");
        const char *key = plain_key(arena, typed);
        /* A key may begin with a registry and a colon. */
        const char *setting = strrchr(key, ':') != NULL ? strrchr(key, ':') + 1 : key;
        const char *value = line + strlen(typed);

        if (key[0] == ';' || key[0] == '#')
            continue;
        pass_referenced(job, line);
        if (string_is_among(key, npm_script_keys))
            list_append(arena, scripts, line);
        if (*value == '\0' || !string_is_among(setting, STRINGS("cafile", "certfile", "keyfile")))
            continue;
        value += 1 + strspn(value + 1, " \t");
        if (string_starts_with(value, "${HOME}/"))
            value = tool_settings_in_home(arena, value + strlen("${HOME}/"));
        if (!tool_settings_copy_files(job, value, &value))
            return false;
        lines->items[index] = arena_format(arena, "%s=%s", typed, value);
    }
    return job_write(job, path, strings_join(arena, lines, "\n"));
}

static const char *npm_variable(const char *lower, const char *upper, const char *otherwise)
{
    return tool_settings_variable(lower, tool_settings_variable(upper, otherwise));
}

/* Appends the npm_config_* variables to the npmrc, where the last line wins. They cannot be passed
 * on as variables, because some have names that are not valid for one. */
static void add_npm_variables(struct arena *arena, struct list *lines)
{
    static const char prefix[] = "npm_config_";

    for (char **variable = environ; *variable != NULL; variable++) {
        if (strncasecmp(*variable, prefix, strlen(prefix)) != 0)
            continue;

        const char *typed = string_before(arena, *variable + strlen(prefix), "=");
        const char *value = *variable + strlen(prefix) + strlen(typed);

        if (strlen(value) > 1 && strpbrk(value, "\r\n") == NULL)
            list_append(arena, lines,
                        arena_format(arena, "%s%s",
                                     typed[0] == '/' ? typed : plain_key(arena, typed), value));
    }
}

/* The first line of the npmrc for install scripts; any later line overrides it. If the
 * administrator has a list of allowed scripts, an unlisted script stops the installation and is not
 * silently skipped. */
static const char *script_default(struct arena *arena, const struct list *scripts)
{
    for (size_t index = 0; index < scripts->count; index++) {
        const char *key = plain_key(arena, string_before(arena, scripts->items[index], "="));

        if (string_is_among(key,
                            STRINGS("allow-scripts", "allow-scripts[]", "strict-allow-scripts")))
            return "strict-allow-scripts=true\n";
    }
    return "dangerously-allow-all-scripts=true\n";
}

static void add_keys(struct arena *arena, const struct list *lines, struct list *keys)
{
    for (size_t index = 0; index < lines->count; index++)
        list_append(arena, keys, plain_key(arena, string_before(arena, lines->items[index], "=")));
}

bool tool_settings_for_npm(struct job *job, const char *prefix, bool has_closed_defaults,
                           struct list *keys)
{
    struct arena *arena = job->arena;
    const char *beside_node = path_join(arena, prefix, "etc/npmrc");
    const char *global_path = npm_variable("npm_config_globalconfig", "NPM_CONFIG_GLOBALCONFIG",
                                           file_exists(beside_node) ? beside_node : "/etc/npmrc");
    const char *user_path = npm_variable("npm_config_userconfig", "NPM_CONFIG_USERCONFIG",
                                         tool_settings_in_home(arena, ".npmrc"));
    struct list global = WORDS(arena, has_closed_defaults ? "allow-remote=root" : NULL);
    struct list own_global;
    struct list user;
    struct list scripts = {0};

    if (!tool_settings_read_lines(job, global_path, &own_global) ||
        !tool_settings_read_lines(job, user_path, &user))
        return false;
    strings_append_all(arena, &global, &own_global, 0);
    add_npm_variables(arena, &user);
    *keys = (struct list){0};
    add_keys(arena, &own_global, keys);
    add_keys(arena, &user, keys);
    if (!write_npmrc(job, &global, NPM_GLOBAL_CONFIG, &scripts) ||
        !write_npmrc(job, &user, NPM_USER_CONFIG, &scripts))
        return false;
    return job_write(job, NPM_SCRIPT_CONFIG,
                     arena_format(arena, "%s%s",
                                  has_closed_defaults ? script_default(arena, &scripts) : "",
                                  strings_join(arena, &scripts, "\n")));
}

static size_t indentation(const char *line)
{
    return strspn(line, " \t");
}

/* In pip.conf, a line that is indented further than its key continues that key's value. */
static bool copy_pip_conf(struct job *job, const char *source, const char *path)
{
    struct arena *arena = job->arena;
    const char *key_line = NULL;
    struct list lines;

    if (!tool_settings_read_lines(job, source, &lines))
        return false;
    for (size_t index = 0; index < lines.count; index++) {
        const char *line = lines.items[index];
        size_t start = indentation(line);
        const char *value;

        if (line[start] == '[')
            key_line = NULL;
        if (strchr("[#;", line[start]) != NULL)
            continue;
        if (key_line == NULL || start <= indentation(key_line)) {
            key_line = line;
            start = strcspn(line, "=:") + 1;
        }
        if (start > strlen(line) ||
            !string_is_among(plain_key(arena, string_before(arena, key_line, "=:")), pip_file_keys))
            continue;
        if (!tool_settings_copy_files(job, line + start, &value))
            return false;
        lines.items[index] = arena_format(arena, "%.*s %s", (int)start, line, value);
    }
    return job_write(job, path, strings_join(arena, &lines, "\n"));
}

/* In the order in which pip reads them; a later one wins. */
static struct list pip_conf_paths(struct arena *arena)
{
    const char *named = tool_settings_variable("PIP_CONFIG_FILE", NULL);
    const char *config =
        tool_settings_variable("XDG_CONFIG_HOME", tool_settings_in_home(arena, ".config"));

    if (named != NULL && strcmp(named, "/dev/null") == 0)
        return (struct list){0};
    if (named != NULL && file_exists(named))
        return WORDS(arena, "/etc/xdg/pip/pip.conf", "/etc/pip.conf", named);
    return WORDS(arena, "/etc/xdg/pip/pip.conf", "/etc/pip.conf",
                 tool_settings_in_home(arena, ".pip/pip.conf"),
                 path_join(arena, config, "pip/pip.conf"));
}

static bool pass_pip_variables(struct job *job)
{
    for (char **variable = environ; *variable != NULL; variable++) {
        const char *name = string_before(job->arena, *variable, "=");
        const char *value = tool_settings_variable(name, NULL);

        if (value == NULL || !string_starts_with(name, "PIP_") || !variables_name_is_valid(name) ||
            strcmp(name, "PIP_CONFIG_FILE") == 0)
            continue;
        if (string_is_among(plain_key(job->arena, name + strlen("PIP_")), pip_file_keys) &&
            !tool_settings_copy_files(job, value, &value))
            return false;
        variables_set(job->arena, &job->registry_variables, name, value);
    }
    return true;
}

bool tool_settings_for_pip(struct job *job)
{
    struct arena *arena = job->arena;
    const char *netrc = tool_settings_variable("NETRC", tool_settings_in_home(arena, ".netrc"));
    struct list paths = pip_conf_paths(arena);
    struct list folders = {0};

    for (size_t index = 0; index < paths.count; index++) {
        const char *folder = arena_format(arena, JOB_REGISTRY "/pip-%zu", index);

        if (!copy_pip_conf(job, paths.items[index], path_join(arena, folder, "pip/pip.conf")))
            return false;
        list_append(arena, &folders, folder);
    }
    variables_set(arena, &job->registry_variables, "XDG_CONFIG_DIRS",
                  strings_join(arena, &folders, ":"));
    return pass_pip_variables(job) &&
           (access(netrc, F_OK) != 0 || job_copy(job, netrc, JOB_HOME "/.netrc"));
}
