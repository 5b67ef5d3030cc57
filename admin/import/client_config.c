#include "admin/import/client_config.h"

#include "admin/import/server.h"
#include "admin/sources/json_fields.h"
#include "base/strings.h"
#include "policy/name.h"
#include "policy/variables.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_VALUES = 1024
};

/* Lower case, with one hyphen for each run of other characters. Empty if nothing is left. */
static const char *plugin_name(struct arena *arena, const char *label)
{
    char *name = arena_allocate(arena, NAME_SIZE);
    size_t length = 0;

    if (name_is_valid(label))
        return label;
    for (; *label != '\0' && length < NAME_SIZE - 1; label++) {
        if (isalnum((unsigned char)*label) || (*label == '_' && length > 0))
            name[length++] = (char)tolower((unsigned char)*label);
        else if (length > 0 && name[length - 1] != '-')
            name[length++] = '-';
    }
    if (length > 0 && name[length - 1] == '-')
        name[length - 1] = '\0';
    return name;
}

/* People write ports and switches without quotes. NULL for an array, an object or null. */
static const char *scalar_text(struct arena *arena, const json_t *value)
{
    if (json_is_string(value))
        return json_string_value(value);
    if (!json_is_number(value) && !json_is_boolean(value))
        return NULL;

    char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    const char *text = dumped != NULL ? arena_format(arena, "%s", dumped) : NULL;

    free(dumped);
    return text;
}

static bool is_absent(const json_t *value)
{
    return value == NULL || json_is_null(value);
}

static bool read_words(struct arena *arena, struct server *server, struct list *words)
{
    const char *command = json_text(server->entry, "command");
    const json_t *arguments = json_object_get(server->entry, "args");

    if (command == NULL || command[strspn(command, " ")] == '\0')
        return server_refuse(server, "it has no \"command\" string; add one");
    if ((!is_absent(arguments) && !json_is_array(arguments)) ||
        json_array_size(arguments) > MAX_VALUES)
        return server_refuse(server, "its \"args\" must be a list of at most 1024 strings");

    /* Some clients take a whole line as the command. A path may hold spaces of its own. */
    bool is_line = strpbrk(string_before(arena, command, " "), "/\\") == NULL;

    if (is_line && strpbrk(command, "'\"") != NULL)
        return server_refuse(server,
                             "its \"command\" holds quotes; move the arguments to \"args\"");
    *words = is_line ? string_split(arena, command, " ") : WORDS(arena, command);
    for (size_t index = 0; index < json_array_size(arguments); index++) {
        const char *word = scalar_text(arena, json_array_get(arguments, index));

        if (word == NULL)
            return server_refuse(server, "its \"args\" must hold only strings");
        list_append(arena, words, word);
    }
    return true;
}

static bool read_variables(struct arena *arena, struct server *server, struct list *variables)
{
    json_t *env = json_object_get(server->entry, "env");

    if ((!is_absent(env) && !json_is_object(env)) || json_object_size(env) > MAX_VALUES)
        return server_refuse(server, "its \"env\" must be an object of at most 1024 strings");
    for (void *at = json_object_iter(env); at != NULL; at = json_object_iter_next(env, at)) {
        const json_t *value = json_object_iter_value(at);
        const char *text = scalar_text(arena, value);

        if (json_is_null(value))
            continue;
        if (text == NULL || !variables_name_is_valid(json_object_iter_key(at)))
            return server_refuse(server, "its \"env\" must give strings to names of letters, "
                                         "digits and underscores");
        variables_set(arena, variables, json_object_iter_key(at), text);
    }
    return true;
}

static void read_folders(struct arena *arena, struct server *server)
{
    const char *folder = json_text(server->entry, "cwd");
    const char *env_file = json_text(server->entry, "envFile");

    if (env_file != NULL)
        list_append(arena, &server->env_files, env_file);
    if (folder == NULL)
        return;
    if (folder[0] != '/' || server_has_reference(folder)) {
        list_append(arena, &server->notes, "\"cwd\" is left out, since it is no absolute path");
        return;
    }
    server->request.settings.workdir = folder;
    server_want_path(server, folder, folder, false);
}

static bool is_remote(const json_t *entry)
{
    return json_text(entry, "command") == NULL &&
           (json_text(entry, "url") || json_text(entry, "serverUrl") ||
            json_text(entry, "httpUrl"));
}

static bool read_server(struct arena *arena, struct server *server)
{
    struct list words = {0};
    struct list variables = {0};

    server->request.name = plugin_name(arena, server->label);
    if (is_remote(server->entry)) {
        server->form = SERVER_ELSEWHERE;
        server->reason = "it is a remote server, so nothing runs on this host";
        return true;
    }
    if (!name_is_valid(server->request.name))
        return server_refuse(server, "its name has no letter a-z or digit; rename the entry");
    read_folders(arena, server);
    return read_words(arena, server, &words) && read_variables(arena, server, &variables) &&
           server_read_command(arena, server, words, variables);
}

static bool is_convertible(const struct server *server)
{
    return server->form == SERVER_PUBLISHED || server->form == SERVER_PLAIN;
}

/* Of two entries that come to one name, the one that spells it exactly wins, or else the first. */
static void refuse_clashes(struct arena *arena, struct client_config *config)
{
    for (size_t later = 0; later < config->count; later++) {
        for (size_t earlier = 0; earlier < later; earlier++) {
            struct server *first = &config->servers[earlier];
            struct server *second = &config->servers[later];
            const char *name = first->request.name;

            if (is_convertible(first) && is_convertible(second) &&
                strcmp(name, second->request.name) == 0)
                server_refuse(strcmp(second->label, name) == 0 ? first : second,
                              arena_format(arena,
                                           "another entry also becomes the plugin '%s'; "
                                           "rename one of them",
                                           name));
        }
    }
}

static json_t *find_servers(const json_t *document, const char *path, struct client_config *config,
                            struct problem *problem)
{
    static const struct {
        const char *outer;
        const char *key;
    } places[] = {{NULL, "mcpServers"}, {NULL, "servers"}, {"mcp", "servers"}};
    json_t *found = NULL;

    for (size_t index = 0; index < COUNT(places); index++) {
        const char *outer = places[index].outer;
        const json_t *holder = outer != NULL ? json_object_get(document, outer) : document;
        json_t *servers = json_object_get(holder, places[index].key);

        if (json_object_size(servers) == 0)
            continue;
        if (found != NULL) {
            problem_set(problem, "%s has two lists of servers; import one at a time", path);
            return NULL;
        }
        found = servers;
        *config =
            (struct client_config){.holder = holder, .outer = outer, .key = places[index].key};
    }
    if (found == NULL)
        problem_set(problem,
                    "%s lists no servers; they belong in an object called "
                    "\"mcpServers\" or \"servers\"",
                    path);
    return found;
}

bool client_config_read(struct arena *arena, const json_t *document, const char *path,
                        struct client_config *config, struct problem *problem)
{
    json_t *servers = find_servers(document, path, config, problem);

    if (servers == NULL)
        return false;
    if (json_object_size(servers) > CONFIG_MAX_SERVERS)
        return problem_set(problem, "%s lists more than %d servers; split it", path,
                           CONFIG_MAX_SERVERS);
    config->servers = arena_allocate(arena, json_object_size(servers) * sizeof *config->servers);
    for (void *at = json_object_iter(servers); at; at = json_object_iter_next(servers, at)) {
        struct server *server = &config->servers[config->count++];

        server->label = json_object_iter_key(at);
        server->entry = json_object_iter_value(at);
        read_server(arena, server);
    }
    refuse_clashes(arena, config);
    return true;
}
