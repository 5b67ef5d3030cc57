#include "gateway/server/client_table.h"

#include "gateway/journal.h"
#include "gateway/server/file_stamps.h"
#include "gateway/server/monitor_channel.h"
#include "gateway/server/token.h"
#include "lib/base/strings.h"
#include "lib/mcp/signing_key.h"
#include "lib/policy/client_generation.h"
#include "lib/policy/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct client_table client_table;

static struct arena settings_arena;
static struct arena clients_arena;
static struct stamps stamps;

static void log_problem(const struct problem *problem, const char *outcome)
{
    journal_write("%s (%s)", problem->text, outcome);
    if (problem->error_number == EMFILE)
        stamps_invalidate(&stamps);
}

static void load_settings(void)
{
    struct arena arena = {0};
    struct gateway_settings settings;
    struct problem problem;
    int descriptor;

    if (monitor_open_file(MONITOR_OPEN_SETTINGS, "", "", &descriptor, &problem) &&
        gateway_read_settings(&arena, descriptor, &settings, &problem)) {
        arena_free(&settings_arena);
        settings_arena = arena;
        client_table.settings = settings;
    } else if (client_table.settings.listen == NULL) {
        journal_die("%s", problem.text);
    } else {
        log_problem(&problem, "the earlier settings stay");
        arena_free(&arena);
    }
    if (descriptor >= 0)
        close(descriptor);
}

static void release_json(void *value)
{
    json_decref(value);
}

static bool load_keys(struct arena *arena, struct client_entry *entry, struct problem *problem)
{
    const struct client *client = &entry->client;
    struct client_keys keys;
    int descriptor;

    entry->version += stamps_add(arena, &stamps, client->keys_path);
    if (!monitor_open_file(MONITOR_OPEN_KEYS, client->name, "", &descriptor, problem))
        return false;

    bool is_read = client_read_keys(arena, descriptor, client, &keys, problem);

    close(descriptor);
    if (!is_read)
        return false;
    entry->keys = keys.secret != NULL ? token_keys_of_secret(keys.secret)
                                      : token_keys_of_set(keys.key_set, strlen(keys.key_set));
    if (entry->keys == NULL)
        return problem_set(problem, SIGNING_KEY_MISSING, client->keys_path);
    arena_adopt(arena, entry->keys, release_json);
    return true;
}

static bool load_client(struct arena *arena, const char *name, struct client_entry *entry,
                        struct problem *problem)
{
    int descriptor;

    *entry = (struct client_entry){.version = stamps_add(arena, &stamps, client_path(arena, name))};
    if (!monitor_open_file(MONITOR_OPEN_CLIENT, name, "", &descriptor, problem))
        return false;

    bool is_read = client_read(arena, descriptor, name, &entry->client, problem);

    close(descriptor);
    if (!is_read || !client_generation_check(arena, &entry->client, problem))
        return false;
    entry->is_known = client_generation_is_known(arena, &entry->client);
    return entry->client.keys_path == NULL || load_keys(arena, entry, problem);
}

static struct list list_clients(struct arena *arena)
{
    struct problem problem;
    struct text text;
    struct list names = {0};
    int descriptor;

    if (monitor_open_file(MONITOR_OPEN_CLIENT_NAMES, "", "", &descriptor, &problem) &&
        text_read(arena, descriptor, CLIENTS_DIR, &text, &problem))
        names = string_split(arena, text.rest, "\n");
    else
        log_problem(&problem, "no client is let in");
    if (descriptor >= 0)
        close(descriptor);
    return names;
}

void client_table_refresh(void)
{
    struct arena *arena = &clients_arena;
    struct problem problem;

    if (stamps_are_current(&stamps))
        return;
    arena_free(arena);
    stamps = (struct stamps){0};
    stamps_add(arena, &stamps, GATEWAY_SETTINGS_PATH);
    stamps_add(arena, &stamps, CLIENTS_DIR);
    stamps_add(arena, &stamps, GENERATIONS_DIR);
    load_settings();

    struct list names = list_clients(arena);

    client_table.entries = arena_allocate(arena, (names.count + 1) * sizeof *client_table.entries);
    client_table.count = 0;
    for (size_t i = 0; i < names.count; i++) {
        errno = 0;
        if (load_client(arena, names.items[i], &client_table.entries[client_table.count], &problem))
            client_table.count++;
        else
            log_problem(&problem,
                        arena_format(arena, "the client '%s' is not let in", names.items[i]));
    }
    journal_debug("read the settings, and %zu of %zu clients", client_table.count, names.count);
}

const struct client_entry *client_table_find(const char *name)
{
    for (size_t i = 0; i < client_table.count; i++)
        if (strcmp(client_table.entries[i].client.name, name) == 0)
            return &client_table.entries[i];
    return NULL;
}
