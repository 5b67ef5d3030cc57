#include "gateway/server/offer.h"

#include "gateway/server/ask.h"
#include "lib/mcp/pins.h"
#include "lib/policy/access.h"
#include "lib/policy/catalog.h"
#include "lib/policy/plugin_files.h"

#include <string.h>
#include <unistd.h>

static LIST_HEAD(, offer) offers;

static void stamp(struct offer *offer, const char *path)
{
    stamps_add(&offer->arena, &offer->stamps, path);
}

static void stamp_code(struct offer *offer)
{
    const struct manifest *manifest = &offer->manifest;
    struct list code =
        plugin_files_in_command(&offer->arena, &manifest->command, manifest->workdir);
    struct plugin_files files;

    plugin_files_find(&offer->arena, manifest, true, &files);
    stamp(offer, files.directory);
    stamp(offer, files.rootfs);
    for (size_t i = 0; i < files.looked_at.count; i++)
        stamp(offer, files.looked_at.items[i]);
    if (manifest->command.count == 0)
        list_append(&offer->arena, &code, JAIL_LIBRARY);
    for (size_t i = 0; i < code.count; i++)
        stamp(offer, plugin_files_on_host(&offer->arena, &files, code.items[i]));
}

/* What the guard would let through, if the plugin still is as it was pinned. */
static json_t *apply_rules(const struct tool_rules *rules, const json_t *server)
{
    json_t *pinned = json_deep_copy(server);
    json_t *tools = json_object_get(pinned, "tools");

    for (size_t i = json_array_size(tools); i-- > 0;) {
        const json_t *tool = json_array_get(tools, i);
        enum pin_state state = pins_is_read_only(tool) ? PIN_SAME_READ_ONLY : PIN_SAME;

        if (tool_rules_judge(rules, rpc_member_text(tool, "name"), state).rule != NULL)
            json_array_remove(tools, i);
    }
    for (enum feature feature = FEATURE_NONE + 1; feature < FEATURE_COUNT; feature++)
        if (rules->withholds[feature])
            json_object_del(json_object_get(pinned, "capabilities"),
                            tool_rules_feature_name(feature));
    return pinned;
}

/* Without usable pins a jail is asked, and its guard says what is wrong. A jail speaks the modern
 * era if its plugin can. */
static void load_pins(struct offer *offer)
{
    const char *path = tool_rules_pins_path(&offer->arena, offer->named.name);
    struct problem ignored;
    int descriptor;

    stamp(offer, path);
    if (!ask_to_open(ERRAND_OPEN_PINS, offer->named.name, &descriptor, &ignored) || descriptor < 0)
        return;

    json_t *pins = pins_read(descriptor, path, &ignored);
    const json_t *modern = pins_of_era(pins, PINS_MODERN);

    close(descriptor);
    if (pins != NULL)
        offer->pinned = apply_rules(&offer->manifest.tools,
                                    modern != NULL ? modern : pins_of_era(pins, PINS_LEGACY));
    json_decref(pins);
}

static bool load(struct offer *offer, struct problem *problem)
{
    struct arena *arena = &offer->arena;
    const char *name = offer->named.name;
    const char *path = catalog_manifest_path(arena, name);
    int descriptor;

    stamp(offer, path);
    if (!ask_to_open(ERRAND_OPEN_MANIFEST, name, &descriptor, problem))
        return false;

    bool is_read = manifest_read(arena, descriptor, path, name, &offer->manifest, problem);

    if (descriptor >= 0)
        close(descriptor);

    const char *profile =
        is_read ? client_choose_profile(arena, &offer->named, &offer->manifest, problem) : NULL;

    if (profile == NULL)
        return false;
    stamp(offer, catalog_profile_path(arena, profile));
    /* Only root can see a secrets file. Others see the folder change when one is replaced. */
    stamp(offer, SECRETS_DIR);
    stamp_code(offer);
    if (offer->manifest.tools.pin)
        load_pins(offer);
    return true;
}

static bool is_named(const struct offer *offer, const struct client_plugin *plugin)
{
    const char *profile = offer->named.profile;

    if (strcmp(offer->named.name, plugin->name) != 0)
        return false;
    if (profile == NULL || plugin->profile == NULL)
        return profile == plugin->profile;
    return strcmp(profile, plugin->profile) == 0;
}

static void discard(struct offer *offer)
{
    struct arena arena = offer->arena;

    LIST_REMOVE(offer, link);
    json_decref(offer->pinned);
    arena_free(&arena);
}

const struct offer *offer_of(const struct client_plugin *plugin)
{
    struct offer *offer = LIST_FIRST(&offers);
    struct arena arena = {0};
    struct problem problem;

    while (offer != NULL && !is_named(offer, plugin))
        offer = LIST_NEXT(offer, link);
    if (offer != NULL && stamps_are_current(&offer->stamps))
        return offer;
    if (offer != NULL)
        discard(offer);

    offer = arena_allocate(&arena, sizeof *offer);
    offer->arena = arena;
    offer->named.name = arena_format(&offer->arena, "%s", plugin->name);
    if (plugin->profile != NULL)
        offer->named.profile = arena_format(&offer->arena, "%s", plugin->profile);
    LIST_INSERT_HEAD(&offers, offer, link);
    /* The cure may lie where no stamp looks, such as in a folder's mode. */
    if (!load(offer, &problem)) {
        offer->refusal = arena_format(&offer->arena, "%s", problem.text);
        stamps_spoil(&offer->stamps);
    }
    return offer;
}
