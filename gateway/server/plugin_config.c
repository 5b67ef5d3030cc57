#include "gateway/server/plugin_config.h"

#include "gateway/journal.h"
#include "gateway/server/monitor_channel.h"
#include "lib/base/clock.h"
#include "lib/mcp/pins.h"
#include "lib/mcp/tool_filter.h"
#include "lib/policy/access.h"
#include "lib/policy/catalog.h"
#include "lib/policy/plugin_files.h"

#include <string.h>
#include <unistd.h>

enum {
    /* How long a secret that was rewritten in place or behind a link can go unnoticed. */
    SECRETS_TRUSTED_MS = 100,
};

static LIST_HEAD(, plugin_config) configs;

static void add_stamp(struct plugin_config *config, const char *path)
{
    stamps_add(&config->arena, &config->stamps, path);
}

static void stamp_code(struct plugin_config *config)
{
    const struct manifest *manifest = &config->manifest;
    struct list code =
        plugin_files_in_command(&config->arena, &manifest->command, manifest->workdir);
    struct plugin_files files;

    plugin_files_find(&config->arena, manifest, true, &files);
    add_stamp(config, files.directory);
    add_stamp(config, files.rootfs);
    for (size_t i = 0; i < files.looked_at.count; i++)
        add_stamp(config, files.looked_at.items[i]);
    if (manifest->command.count == 0)
        list_append(&config->arena, &code, JAIL_LIBRARY);
    for (size_t i = 0; i < code.count; i++)
        add_stamp(config, plugin_files_on_host(&config->arena, &files, code.items[i]));
}

/* What the guard would show of the pinned description. NULL if memory runs out. */
static json_t *filter_pins(const struct tool_rules *rules, json_t *server)
{
    tool_filter_capabilities(rules, json_object_get(server, "capabilities"));
    return tool_filter_list(&(struct tool_filter){.rules = rules}, server) ? json_incref(server)
                                                                           : NULL;
}

/* If the pins are missing or broken, requests go to a jail, whose guard says what is wrong. The
 * modern era's pins are preferred, because the gateway speaks that era to a plugin that can. */
static void load_pins(struct plugin_config *config, const char *client)
{
    const char *path = tool_rules_pins_path(&config->arena, config->named.name);
    struct problem problem;
    int descriptor;

    if (!monitor_open_file(MONITOR_OPEN_PINS, client, config->named.name, &descriptor, &problem) ||
        descriptor < 0)
        return;

    json_t *pins = pins_read(descriptor, path, &problem);
    json_t *modern = pins_of_era(pins, PINS_MODERN);

    close(descriptor);
    if (pins != NULL)
        config->pinned = filter_pins(&config->manifest.tools,
                                     modern != NULL ? modern : pins_of_era(pins, PINS_LEGACY));
    json_decref(pins);
}

/* If no answer comes, as at the limit on open files, the last one stands. */
static uint64_t read_secrets_version(struct plugin_config *config, const char *client)
{
    uint64_t version = config->stamps.seed;
    struct problem ignored;
    int descriptor;

    config->secrets_folder = stamps_of_file(SECRETS_DIR);
    config->secrets_read_ms = clock_now_ms();
    if (!monitor_open_file(MONITOR_OPEN_SECRETS_VERSION, client, config->named.name, &descriptor,
                           &ignored))
        return version;
    if (pread(descriptor, &version, sizeof version, 0) != sizeof version)
        version = config->stamps.seed;
    close(descriptor);
    return version;
}

static bool are_secrets_current(struct plugin_config *config, const char *client)
{
    return (clock_now_ms() - config->secrets_read_ms < SECRETS_TRUSTED_MS &&
            stamps_of_file(SECRETS_DIR) == config->secrets_folder) ||
           read_secrets_version(config, client) == config->stamps.seed;
}

static bool load_config(struct plugin_config *config, const char *client, struct problem *problem)
{
    struct arena *arena = &config->arena;
    const char *name = config->named.name;
    const char *path = catalog_manifest_path(arena, name);
    int descriptor;

    config->stamps.sum = config->stamps.seed = read_secrets_version(config, client);
    add_stamp(config, path);
    if (!monitor_open_file(MONITOR_OPEN_MANIFEST, client, name, &descriptor, problem)) {
        /* Try again next time: the cure may change no stamped file, as with a folder's mode. A
         * manifest that was opened and is faulty is not parsed again until it changes. */
        stamps_invalidate(&config->stamps);
        return false;
    }

    bool is_read = manifest_read(arena, descriptor, path, name, &config->manifest, problem);

    if (descriptor >= 0)
        close(descriptor);

    const char *profile =
        is_read ? client_choose_profile(arena, &config->named, &config->manifest, problem) : NULL;

    if (profile == NULL)
        return false;
    add_stamp(config, catalog_profile_path(arena, profile));
    stamp_code(config);
    add_stamp(config, tool_rules_pins_path(arena, name));
    tool_rules_bind_pins(&config->manifest.tools, catalog_has_pins(arena, name));
    if (config->manifest.tools.pin)
        load_pins(config, client);
    return true;
}

static bool is_named(const struct plugin_config *config, const struct client_plugin *plugin)
{
    const char *profile = config->named.profile;

    if (strcmp(config->named.name, plugin->name) != 0)
        return false;
    if (profile == NULL || plugin->profile == NULL)
        return profile == plugin->profile;
    return strcmp(profile, plugin->profile) == 0;
}

static void free_config(struct plugin_config *config)
{
    struct arena arena = config->arena;

    LIST_REMOVE(config, link);
    json_decref(config->pinned);
    arena_free(&arena);
}

const struct plugin_config *plugin_config_get(const struct client *client,
                                              const struct client_plugin *plugin)
{
    struct plugin_config *config = LIST_FIRST(&configs);
    struct arena arena = {0};
    struct problem problem;

    while (config != NULL && !is_named(config, plugin))
        config = LIST_NEXT(config, link);
    if (config != NULL && stamps_are_current(&config->stamps) &&
        are_secrets_current(config, client->name))
        return config;
    if (config != NULL)
        free_config(config);

    config = arena_allocate(&arena, sizeof *config);
    config->arena = arena;
    config->named.name = arena_format(&config->arena, "%s", plugin->name);
    if (plugin->profile != NULL)
        config->named.profile = arena_format(&config->arena, "%s", plugin->profile);
    LIST_INSERT_HEAD(&configs, config, link);
    if (!load_config(config, client->name, &problem))
        config->refusal = arena_format(&config->arena, "%s", problem.text);
    else
        journal_debug("plugin=%s: read its policy, %s usable pins", plugin->name,
                      config->pinned != NULL ? "with" : "without");
    return config;
}
