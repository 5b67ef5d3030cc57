#include "gateway/server/roster.h"

#include "gateway/journal.h"
#include "gateway/server/ask.h"
#include "gateway/server/stamps.h"
#include "gateway/server/token.h"
#include "lib/base/strings.h"
#include "lib/policy/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct roster roster;

static struct arena settings_arena;
static struct arena members_arena;
static struct stamps stamps;

static void report(const struct problem *problem, const char *outcome)
{
    journal_write("%s (%s)", problem->text, outcome);
    if (problem->error_number == EMFILE)
        stamps_spoil(&stamps);
}

static void load_settings(void)
{
    struct arena arena = {0};
    struct gateway_settings settings;
    struct problem problem;
    int descriptor;

    if (ask_to_open(ERRAND_OPEN_SETTINGS, "", &descriptor, &problem) &&
        gateway_read_settings(&arena, descriptor, &settings, &problem)) {
        arena_free(&settings_arena);
        settings_arena = arena;
        roster.settings = settings;
    } else if (roster.settings.listen == NULL) {
        journal_die("%s", problem.text);
    } else {
        report(&problem, "the earlier settings stay");
        arena_free(&arena);
    }
    if (descriptor >= 0)
        close(descriptor);
}

static void release_json(void *value)
{
    json_decref(value);
}

static bool load_keys(struct arena *arena, struct member *member, struct problem *problem)
{
    const struct client *client = &member->client;
    struct client_keys keys;
    int descriptor;

    member->version += stamps_add(arena, &stamps, client->keys_path);
    if (!ask_to_open(ERRAND_OPEN_KEYS, client->name, &descriptor, problem))
        return false;

    bool is_read = client_read_keys(arena, descriptor, client, &keys, problem);

    close(descriptor);
    if (!is_read)
        return false;
    member->keys = keys.secret != NULL ? token_keys_of_secret(keys.secret)
                                       : token_keys_of_set(keys.key_set, strlen(keys.key_set));
    arena_adopt(arena, member->keys, release_json);
    return member->keys != NULL ||
           problem_set(problem, "%s is not a key set in JSON with an RSA or EC key that signs",
                       client->keys_path);
}

static bool load_member(struct arena *arena, const char *name, struct member *member,
                        struct problem *problem)
{
    int descriptor;

    *member = (struct member){.version = stamps_add(arena, &stamps, client_path(arena, name))};
    if (!ask_to_open(ERRAND_OPEN_CLIENT, name, &descriptor, problem))
        return false;

    bool is_read = client_read(arena, descriptor, name, &member->client, problem);

    close(descriptor);
    return is_read && (member->client.keys_path == NULL || load_keys(arena, member, problem));
}

static struct list list_clients(struct arena *arena)
{
    struct problem problem;
    struct text text;
    struct list names = {0};
    int descriptor;

    if (ask_to_open(ERRAND_OPEN_CLIENT_NAMES, "", &descriptor, &problem) &&
        text_read(arena, descriptor, CLIENTS_DIR, &text, &problem))
        names = string_split(arena, text.rest, "\n");
    else
        report(&problem, "no client is let in");
    if (descriptor >= 0)
        close(descriptor);
    return names;
}

void roster_refresh(void)
{
    struct arena *arena = &members_arena;
    struct problem problem;

    if (stamps_are_current(&stamps))
        return;
    arena_free(arena);
    stamps = (struct stamps){0};
    stamps_add(arena, &stamps, GATEWAY_SETTINGS_PATH);
    stamps_add(arena, &stamps, CLIENTS_DIR);
    load_settings();

    struct list names = list_clients(arena);

    roster.members = arena_allocate(arena, (names.count + 1) * sizeof *roster.members);
    roster.count = 0;
    for (size_t i = 0; i < names.count; i++) {
        errno = 0;
        if (load_member(arena, names.items[i], &roster.members[roster.count], &problem))
            roster.count++;
        else
            report(&problem, arena_format(arena, "the client '%s' is not let in", names.items[i]));
    }
}

const struct member *roster_find(const char *name)
{
    for (size_t i = 0; i < roster.count; i++)
        if (strcmp(roster.members[i].client.name, name) == 0)
            return &roster.members[i];
    return NULL;
}
