#include "admin/tools/tools.h"

#include "admin/parser/session.h"
#include "lib/base/clock.h"
#include "lib/base/installed.h"
#include "lib/base/strings.h"
#include "lib/base/verdict_flag.h"

#include <unistd.h>

enum {
    TIMEOUT_MS = 60000,
    SPARE_MS = 3000,
    MAX_SHOWN_SIZE = 4 * PINS_MAX_SIZE,
};

/* Some servers offer a tool only to a client that has one of these. */
static json_t *all_capabilities(void)
{
    return json_pack("{s{} s{} s{s{} s{}}}", "roots", "sampling", "elicitation", "form", "url");
}

static const char *const *environment(struct arena *arena)
{
    struct list variables = strings_list(arena, (const char *const *)environ);

    list_append(arena, &variables, TOOL_RULES_LISTING_VARIABLE);
    return variables.items;
}

static const char *const *launch_command(struct arena *arena, const struct listing_request *request)
{
    const struct list *profiles = &request->manifest->profiles;
    const char *usual_profile = profiles->count > 0 ? profiles->items[0] : "disconnected";
    struct list command = WORDS(
        arena, LAUNCHER_PATH, VERDICT_FLAG,
        arena_format(arena, "--profile=%s", request->profile ? request->profile : usual_profile),
        arena_format(arena, "--plugin=%s", request->manifest->name));

    if (request->instance != NULL)
        list_append(arena, &command, arena_format(arena, "--instance=%s", request->instance));
    return command.items;
}

/* The guard lists no tool that has no name, so there is nothing to approve in one. */
static json_t *list_named_tools(struct session *session, const json_t *server,
                                struct chatshim_error *error)
{
    json_t *listed = session_call(session, SESSION_LIST_TOOLS, NULL, NULL, error);
    bool has_tools = json_object_get(json_object_get(server, "capabilities"), "tools") != NULL;

    if (listed == NULL)
        return has_tools ? NULL : json_array();
    for (size_t index = json_array_size(listed); index-- > 0;)
        if (rpc_c_string(json_object_get(json_array_get(listed, index), "name")) == NULL)
            json_array_remove(listed, index);
    return listed;
}

/* Adds the plugin's tools in one era to the listing. A failed handshake is not fatal, since the
 * plugin may speak only the other era. */
static bool list_era(struct chatshim_options *options, enum pins_era era, json_t *listing,
                     struct problem *problem)
{
    struct chatshim_error error = {0};

    options->era = era == PINS_MODERN ? CHATSHIM_ERA_MODERN : CHATSHIM_ERA_LEGACY;

    struct session *session = session_start(options);
    json_t *server = session_call(session, SESSION_SERVER, NULL, NULL, &error);
    json_t *tools = server == NULL ? NULL : list_named_tools(session, server, &error);
    bool may_go_on = tools != NULL || (server == NULL && error.status != CHATSHIM_REFUSED &&
                                       error.status != CHATSHIM_SYSTEM);

    if (tools != NULL) {
        json_t *entry = json_copy(server);

        json_object_set_new(entry, "tools", tools);
        json_object_set_new(listing, pins_era_name(era), entry);
    } else if (!may_go_on || era == PINS_LEGACY) {
        problem_set(problem, "cannot list the tools of %s: %s", options->plugin, error.message);
    }
    json_decref(server);
    session_close(session);
    return may_go_on;
}

json_t *tool_listing_run(struct arena *arena, const struct listing_request *request,
                         struct problem *problem)
{
    if (geteuid() != 0) {
        problem_set(problem, "only root sees a plugin's tools unfiltered; run this with sudo");
        return NULL;
    }

    json_t *listing = approval_adopt(arena, json_pack("{si}", "format", PINS_FORMAT));
    struct chatshim_options options =
        CHATSHIM_OPTIONS(.command = launch_command(arena, request),
                         .plugin = request->manifest->name, .environment = environment(arena),
                         .client_name = "switchboard", .client_version = VERSION,
                         .capabilities = approval_adopt(arena, all_capabilities()),
                         .timeout_ms = TIMEOUT_MS, .max_message = PINS_MAX_SIZE,
                         .flags = CHATSHIM_KEEP_NUMBERS);
    int64_t started_ms = clock_now_ms();

    if (!list_era(&options, PINS_LEGACY, listing, problem))
        return NULL;
    /* A legacy plugin may never answer a modern request, so the second attempt gets a short
     * timeout. */
    if (pins_of_era(listing, PINS_LEGACY) != NULL)
        options.timeout_ms = 3 * (int)(clock_now_ms() - started_ms) + SPARE_MS;
    if (!list_era(&options, PINS_MODERN, listing, problem))
        return NULL;
    if (reveal_size(listing) > MAX_SHOWN_SIZE) {
        problem_set(problem,
                    "the definitions of %s would take over %d MiB to show; use 'allow' without "
                    "pins for this plugin",
                    options.plugin, MAX_SHOWN_SIZE >> 20);
        return NULL;
    }
    return pins_of_era(listing, PINS_LEGACY) || pins_of_era(listing, PINS_MODERN) ? listing : NULL;
}
