#include "admin/store/clients.h"

#include "admin/parser/document.h"
#include "admin/store/store.h"
#include "lib/mcp/signing_key.h"
#include "lib/os/file.h"
#include "lib/policy/gateway.h"
#include "lib/policy/profile.h"
#include "lib/policy/trust.h"

#include <grp.h>
#include <jansson.h>
#include <string.h>

static bool is_in_group(const char *name)
{
    const struct group *group = getgrnam(name);

    for (char **member = group == NULL ? NULL : group->gr_mem; member && *member; member++)
        if (strcmp(*member, GATEWAY_USER) == 0)
            return true;
    return strcmp(name, GATEWAY_USER) == 0;
}

static bool admits_gateway(const struct manifest *manifest)
{
    for (size_t index = 0; index < manifest->callers.count; index++) {
        const char *caller = manifest->callers.items[index];

        if (caller[0] == '@' ? is_in_group(caller + 1) : strcmp(caller, GATEWAY_USER) == 0)
            return true;
    }
    return ini_find(&manifest->ini, "plugin", "callers") == NULL;
}

bool clients_give_variable(const struct client *client, const char *variable)
{
    for (size_t index = 0; index < client->variable_count; index++)
        if (strcmp(client->variables[index].name, variable) == 0)
            return true;
    return false;
}

bool clients_check_readable(const char *path, struct problem *problem)
{
    const struct group *group = getgrnam(GATEWAY_USER);
    struct stat status;

    if (stat(path, &status) != 0)
        return problem_set(problem, "cannot look at %s: %m", path);
    return (status.st_mode & S_IROTH) ||
           (group != NULL && status.st_gid == group->gr_gid && (status.st_mode & S_IRGRP)) ||
           problem_set(problem, GATEWAY_CANNOT_READ, path);
}

/* Adds the variables that the plugin takes to `taken`. */
static bool check_plugin(struct arena *arena, const struct client *client,
                         const struct client_plugin *plugin, struct list *taken,
                         struct problem *problem)
{
    struct manifest manifest;
    struct profile profile;

    if (!store_check_installed(arena, plugin->name, problem) ||
        !manifest_load(arena, plugin->name, &manifest, problem))
        return false;

    const char *profile_name = client_choose_profile(arena, plugin, &manifest, problem);

    if (profile_name == NULL || !profile_load(arena, profile_name, &profile, problem))
        return false;
    if (manifest.exists && !clients_check_readable(manifest.ini.path, problem))
        return false;
    if (!admits_gateway(&manifest))
        return problem_set(
            problem, "the gateway may not start '%s'; add " GATEWAY_USER " to 'callers' in %s",
            plugin->name, manifest.ini.path);
    for (size_t index = 0; index < manifest.require_env.count; index++)
        if (!clients_give_variable(client, manifest.require_env.items[index]))
            return problem_set(problem,
                               "'%s' needs each user's %s; name its header, as with "
                               "--env=%s=header:HEADER",
                               plugin->name, manifest.require_env.items[index],
                               manifest.require_env.items[index]);
    for (size_t index = 0; index < manifest.pass_env.count; index++)
        list_append(arena, taken, manifest.pass_env.items[index]);
    return true;
}

static bool check_key_set(const char *path, const char *text, struct problem *problem)
{
    json_t *set = document_parse(TASK_JSON_UNIQUE_KEYS, text, strlen(text), path, problem);
    const json_t *keys = json_object_get(set, "keys");
    bool has_keys = false;

    for (size_t index = 0; index < json_array_size(keys); index++)
        has_keys |= signing_key_is_usable(json_array_get(keys, index));
    if (set == NULL && !document_is_at_fault(problem))
        return false;
    json_decref(set);
    return has_keys ||
           problem_set(problem, SIGNING_KEY_MISSING "; it must read {\"keys\": [...]}", path);
}

static bool check_keys(struct arena *arena, const struct client *client, struct problem *problem)
{
    struct client_keys keys;
    int descriptor = trust_open(client->keys_path, problem);
    bool is_good = descriptor >= 0 && client_read_keys(arena, descriptor, client, &keys, problem) &&
                   clients_check_readable(client->keys_path, problem);

    file_close(descriptor);
    return is_good &&
           (keys.key_set == NULL || check_key_set(client->keys_path, keys.key_set, problem));
}

bool clients_check(struct arena *arena, const struct client *client, struct problem *problem)
{
    struct list taken = {0};

    for (size_t index = 0; index < client->plugin_count; index++)
        if (!check_plugin(arena, client, &client->plugins[index], &taken, problem))
            return false;
    for (size_t index = 0; index < client->variable_count; index++)
        if (!list_contains(&taken, client->variables[index].name))
            return problem_set(problem,
                               "none of the client's plugins takes %s; add it to a manifest's "
                               "pass_env or require_env",
                               client->variables[index].name);
    return client->keys_path == NULL || check_keys(arena, client, problem);
}
