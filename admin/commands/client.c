/* switchboard client add, client list, client remove, client rotate */
#include "lib/policy/client.h"
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "admin/cli/output.h"
#include "admin/diagnose/sharing.h"
#include "admin/store/clients.h"
#include "admin/store/generations.h"
#include "admin/store/lock.h"
#include "admin/store/mounted.h"
#include "admin/store/store.h"
#include "lib/base/buffer.h"
#include "lib/base/strings.h"
#include "lib/os/file.h"
#include "lib/policy/gateway.h"
#include "lib/policy/text.h"

#include <bsd/stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEY_PREFIX "swb_" /* for scanners of leaked secrets */

enum {
    KEY_BYTES = 32
};

struct client_flags {
    struct list plugins;
    struct list variables;
    const char *user_header;
    const char *jwt_keys;
    const char *jwt_issuer;
    const char *jwt_audience;
    const char *jwt_header;
    bool is_one_user;
    bool adopts_state;
    bool as_json;
};

static const struct column columns[] = {
    {"NAME", "name", CELL_PLAIN}, {"PLUGINS", "plugins", CELL_PLAIN}, {"USER", "user", CELL_PLAIN},
    {"ENV", "env", CELL_PLAIN},   {"PROBLEM", "problem", CELL_PLAIN}, {0},
};

static const char *make_key(struct arena *arena, char digest[CLIENT_DIGEST_SIZE])
{
    const char *key = KEY_PREFIX;
    uint8_t bytes[KEY_BYTES];

    arc4random_buf(bytes, sizeof bytes);
    for (size_t index = 0; index < sizeof bytes; index++)
        key = arena_format(arena, "%s%02x", key, bytes[index]);
    client_hash_key(key, digest);
    return key;
}

static bool save(struct arena *arena, const char *name, const char *text, struct problem *problem)
{
    return file_make_folder(CLIENTS_DIR, 0755, problem) &&
           file_replace(client_path(arena, name), text, 0644, problem);
}

/* Refuses a value that would end its line, or turn the rest of it into a comment. */
static bool add_line(struct buffer *text, const char *key, const char *before, const char *value,
                     struct problem *problem)
{
    if (value == NULL)
        return true;
    if (!text_is_plain(value) || strpbrk(value, "\"'") != NULL || strstr(value, " ;") != NULL ||
        strstr(value, " #") != NULL || strchr(value, '\t') != NULL ||
        strchr(";#", value[0]) != NULL)
        return problem_set(problem,
                           "the value for '%s' is empty, or holds a quote, a comment or a "
                           "control character",
                           key);
    buffer_add_format(text, "%s = %s%s\n", key, before, value);
    return true;
}

static bool add_variable(struct arena *arena, struct buffer *text, const char *wish,
                         struct problem *problem)
{
    const char *name = string_before(arena, wish, "=");

    if (wish[strlen(name)] != '=' || !string_is_made_of(name, "_"))
        return problem_set(problem, "write --env=VARIABLE=header:HEADER");
    return add_line(text, name, "", wish + strlen(name) + 1, problem);
}

static bool compose(struct arena *arena, const struct client_flags *client_flags,
                    const char *digest, unsigned generation, struct buffer *text,
                    struct problem *problem)
{
    buffer_add_string(text, "[client]\n");
    if (generation > 1)
        buffer_add_format(text, "generation = %u\n", generation);
    if (!add_line(text, "plugins", "", strings_join(arena, &client_flags->plugins, ", "),
                  problem) ||
        !add_line(text, "key_sha256", "", digest, problem) ||
        !add_line(text, "user", "header:", client_flags->user_header, problem))
        return false;
    if (client_flags->is_one_user)
        buffer_add_string(text, "user = " CLIENT_ONE_USER "\n");
    if (client_flags->jwt_keys != NULL)
        buffer_add_string(text, "user = jwt\n\n[jwt]\n");
    if (!add_line(text, "header", "", client_flags->jwt_header, problem) ||
        !add_line(text, "issuer", "", client_flags->jwt_issuer, problem) ||
        !add_line(text, "audience", "", client_flags->jwt_audience, problem) ||
        !add_line(text, "keys", "", client_flags->jwt_keys, problem))
        return false;
    if (client_flags->variables.count > 0)
        buffer_add_string(text, "\n[env]\n");
    for (size_t index = 0; index < client_flags->variables.count; index++)
        if (!add_variable(arena, text, client_flags->variables.items[index], problem))
            return false;
    return !text->has_failed || problem_set(problem, "out of memory");
}

static bool check_flags(const struct client_flags *client_flags, struct problem *problem)
{
    bool has_jwt = client_flags->jwt_keys != NULL || client_flags->jwt_issuer != NULL ||
                   client_flags->jwt_audience != NULL || client_flags->jwt_header != NULL;
    int ways = has_jwt + (client_flags->user_header != NULL) + client_flags->is_one_user;

    if (client_flags->plugins.count == 0)
        return problem_set(problem, "name the plugins that it may use, each with --plugin=NAME");
    if (ways == 0)
        return problem_set(problem,
                           "say how it tells its users apart: --user-header=HEADER, or --jwt-keys "
                           "with --jwt-issuer; or give --one-user, with which all who use it share "
                           "each plugin's jail and state");
    if (ways > 1)
        return problem_set(problem, "give only one of --user-header, a JWT and --one-user");
    if (has_jwt && (client_flags->jwt_keys == NULL || client_flags->jwt_issuer == NULL))
        return problem_set(problem, "a JWT needs both --jwt-keys and --jwt-issuer");
    return true;
}

static const char *url_of(struct arena *arena, const char *plugin)
{
    struct gateway_settings settings;
    struct problem ignored;

    if (!gateway_load_settings(arena, &settings, &ignored) ||
        string_starts_with(settings.listen, "unix:"))
        return arena_format(arena, "/mcp/%s", plugin);
    return arena_format(arena, "%s://%s/mcp/%s", settings.key != NULL ? "https" : "http",
                        settings.listen, plugin);
}

static void show(struct arena *arena, const struct client *client, const char *key, bool as_json)
{
    struct list urls = {0};

    for (size_t index = 0; index < client->plugin_count; index++)
        list_append(arena, &urls, url_of(arena, client->plugins[index].name));
    if (as_json) {
        output_json(json_pack("{ss ss? so}", "name", client->name, "key", key, "urls",
                              output_strings(&urls)));
        return;
    }
    output_line("Give the chat server '%s' these settings.%s", client->name,
                key != NULL ? " The key is not shown again." : "");
    for (size_t index = 0; index < urls.count; index++)
        output_line("  URL      %s", urls.items[index]);
    if (key != NULL)
        output_line("  Header   Authorization: Bearer %s", key);
    if (client->user_header != NULL)
        output_line("  Header   %s: the user's %s", client->user_header,
                    client->users == CLIENT_USER_IN_JWT ? "JWT" : "ID");
    for (size_t index = 0; index < client->variable_count; index++)
        output_line("  Header   %s: the user's %s", client->variables[index].header,
                    client->variables[index].name);
    if (client->users == CLIENT_IS_ONE_USER)
        output_line("It counts as one user, so all its users share each plugin's jail and state.");
}

static bool add(struct arena *arena, const char *name, const struct client_flags *client_flags,
                struct buffer *text, struct problem *problem)
{
    /* A client whose users send a JWT in the Authorization header cannot also send a key there. */
    bool has_key = client_flags->jwt_keys == NULL ||
                   (client_flags->jwt_header != NULL &&
                    strcasecmp(client_flags->jwt_header, "Authorization") != 0);
    char digest[CLIENT_DIGEST_SIZE];
    const char *key = has_key ? make_key(arena, digest) : NULL;
    struct generations earlier;
    struct client client;

    if (!store_check_name("client", name, problem) || !lock_take(problem))
        return false;
    if (file_exists(client_path(arena, name)))
        return problem_set(problem, "the client '%s' exists; edit %s, or remove it first", name,
                           client_path(arena, name));
    if (!generations_update(arena, problem) || !generations_read(arena, name, &earlier, problem))
        return false;

    bool adopts = client_flags->adopts_state && earlier.last_removed != 0;
    unsigned generation = adopts ? earlier.last_removed : earlier.highest + 1;

    if (!compose(arena, client_flags, has_key ? digest : NULL, generation, text, problem) ||
        !clients_read_text(arena, name, text->bytes, &client, problem))
        return false;
    if (!clients_check(arena, &client, problem) || !sharing_check_client(arena, &client, problem) ||
        !save(arena, name, text->bytes, problem) ||
        !generations_set(arena, name, generation, false, problem))
        return false;
    if (!adopts && earlier.last_removed != 0)
        command_fail("note: an earlier client may have had this name, and its users' state is kept "
                     "apart; if these are the same people, run 'switchboard client set %s "
                     "--adopt-state'",
                     name);
    show(arena, &client, key, client_flags->as_json);
    return true;
}

static int run_add(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct client_flags client_flags = {0};
    struct buffer text = {0};
    struct list operands;
    const struct flag flags[] = {
        {"plugin", .values = &client_flags.plugins},
        {"user-header", .value = &client_flags.user_header},
        {"one-user", .given = &client_flags.is_one_user},
        {"adopt-state", .given = &client_flags.adopts_state},
        {"env", .values = &client_flags.variables},
        {"jwt-keys", .value = &client_flags.jwt_keys},
        {"jwt-issuer", .value = &client_flags.jwt_issuer},
        {"jwt-audience", .value = &client_flags.jwt_audience},
        {"jwt-header", .value = &client_flags.jwt_header},
        {"json", .given = &client_flags.as_json},
        {0},
    };

    if (!options_parse(&arena, argc, argv, &(struct options){.flags = flags, .least = 1, .most = 1},
                       &operands))
        return COMMAND_MISUSED;
    if (!check_flags(&client_flags, &problem)) {
        command_fail("%s", problem.text);
        return COMMAND_MISUSED;
    }

    bool good = add(&arena, operands.items[0], &client_flags, &text, &problem);

    buffer_free(&text);
    return output_finish(&arena, good, &problem);
}

static bool rotate(struct arena *arena, const char *name, bool as_json, struct problem *problem)
{
    struct edit edit = {.arena = arena, .problem = problem};
    char digest[CLIENT_DIGEST_SIZE];
    const char *key = make_key(arena, digest);
    struct client client;

    if (!clients_begin_edit(&edit, name))
        return false;
    /* The old file may be invalid only because it has no key, so its errors are ignored here. */
    if (clients_read_text(arena, name, edit.text, &client, problem) &&
        client.users == CLIENT_USER_IN_JWT && strcasecmp(client.user_header, "Authorization") == 0)
        return problem_set(problem, "'%s' has no key: its users come with their issuer's tokens",
                           name);
    if (!edit_set(&edit, "client", "key_sha256", digest) ||
        !clients_save_edit(&edit, name, &client))
        return false;
    show(arena, &client, key, as_json);
    return true;
}

static int run_rotate(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct list operands;
    bool as_json = false;
    const struct flag flags[] = {{"json", .given = &as_json}, {0}};

    if (!options_parse(&arena, argc, argv, &(struct options){.flags = flags, .least = 1, .most = 1},
                       &operands))
        return COMMAND_MISUSED;

    bool good = rotate(&arena, operands.items[0], as_json, &problem);

    return output_finish(&arena, good, &problem);
}

static int run_remove(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct list operands;

    if (!options_parse(&arena, argc, argv, &(struct options){.least = 1, .most = 1}, &operands))
        return COMMAND_MISUSED;

    const char *name = operands.items[0];
    bool good = lock_take(&problem) && clients_check_installed(&arena, name, &problem) &&
                mounted_refuse(client_path(&arena, name), &problem) &&
                generations_retire(&arena, name, &problem) &&
                file_remove(client_path(&arena, name), &problem);

    if (good)
        output_line("Removed the client %s. Its users' state stays, and a new client gets it only "
                    "with --adopt-state.",
                    name);
    return output_finish(&arena, good, &problem);
}

static json_t *describe(struct arena *arena, const char *name, bool as_json)
{
    struct client client = {0};
    struct problem problem;
    struct list plugins = {0};
    struct list variables = {0};
    bool is_good = client_load(arena, name, &client, &problem) &&
                   client_generation_check(arena, &client, &problem) &&
                   clients_check_tokens(arena, &client, &problem);
    const char *user = client.users == CLIENT_USER_IN_JWT ? "jwt" : NULL;

    (void)as_json;
    if (is_good && client.users == CLIENT_USER_IN_HEADER)
        user = arena_format(arena, "header:%s", client.user_header);
    for (size_t index = 0; index < client.plugin_count; index++) {
        const struct client_plugin *plugin = &client.plugins[index];

        list_append(arena, &plugins,
                    plugin->profile == NULL
                        ? plugin->name
                        : arena_format(arena, "%s:%s", plugin->name, plugin->profile));
    }
    for (size_t index = 0; index < client.variable_count; index++)
        list_append(arena, &variables, client.variables[index].name);
    return json_pack("{ss so ss? so so}", "name", name, "plugins", output_strings(&plugins), "user",
                     user, "env", output_strings(&variables), "problem",
                     output_string(is_good ? NULL : problem.text));
}

static int run_list(int argc, char **argv)
{
    return output_run_listing(argc, argv, &(struct listing){columns, client_names, describe});
}

COMMAND(
    run_add, "client add",
    "NAME --plugin=PLUGIN[:PROFILE]...\n"
    "        --user-header=HEADER | --jwt-keys=FILE|URL --jwt-issuer=ISSUER | --one-user\n"
    "        [--jwt-audience=AUDIENCE] [--jwt-header=HEADER] [--env=VARIABLE=header:HEADER]...\n"
    "        [--adopt-state] [--json]",
    "Let a chat server use plugins through the gateway, and show its key once.");
COMMAND(run_list, "client list", "[--json]", "List the gateway's clients.");
COMMAND(run_rotate, "client rotate", "NAME [--json]",
        "Give a client a new key. The old one stops working at once.");
COMMAND(run_remove, "client remove", "NAME", "Shut a client out of the gateway.");
