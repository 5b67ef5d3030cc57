/* switchboard client set */
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "admin/cli/output.h"
#include "admin/store/clients.h"
#include "admin/store/generations.h"

#include <string.h>

struct client_changes {
    const char *user_header;
    bool is_one_user;
    bool adopts_state;
};

/* The generation whose state --adopt-state takes over, or else the client's own. One that has
 * adopted before is not the highest, so repeating the command changes nothing. */
static bool choose_generation(struct arena *arena, const struct client *client,
                              unsigned *generation, struct problem *problem)
{
    struct generations known;
    struct problem ignored;

    if (!generations_update(arena, problem) ||
        !generations_read(arena, client->name, &known, problem))
        return false;
    if (client_generation_check(arena, client, &ignored) && known.last_removed != 0 &&
        client->generation >= known.highest)
        *generation = known.last_removed;
    return true;
}

static bool change_users(struct edit *edit, const struct client_changes *changes)
{
    if (changes->is_one_user)
        return edit_set(edit, "client", "user", CLIENT_ONE_USER);
    if (changes->user_header == NULL)
        return true;
    if (!client_is_header_name(changes->user_header))
        return problem_set(edit->problem, "--user-header takes a header's name, like X-User-Id");
    return edit_set(edit, "client", "user",
                    arena_format(edit->arena, "header:%s", changes->user_header));
}

static bool set_client(struct arena *arena, const char *name, const struct client_changes *changes,
                       struct problem *problem)
{
    struct edit edit = {.arena = arena, .problem = problem};
    struct problem ignored;
    struct client before;
    struct client after;

    if (!clients_begin_edit(&edit, name))
        return false;

    const char *old_text = edit.text;

    if (!change_users(&edit, changes) ||
        !clients_read_text(arena, name, edit.text, &before, problem))
        return false;

    unsigned generation = before.generation;

    if (changes->adopts_state && !choose_generation(arena, &before, &generation, problem))
        return false;

    bool adopts = changes->adopts_state && (generation != before.generation ||
                                            !client_generation_check(arena, &before, &ignored));
    bool is_edited = generation != before.generation || strcmp(old_text, edit.text) != 0;

    if (generation != before.generation &&
        !edit_set(&edit, "client", "generation", arena_format(arena, "%u", generation)))
        return false;
    if ((is_edited && !clients_save_edit(&edit, name, &after)) ||
        (adopts && (!generations_set(arena, name, generation, false, problem) ||
                    !generations_update(arena, problem))))
        return false;
    if (adopts)
        output_line("The users of %s now have the state of the removed client of that name.", name);
    else if (is_edited)
        output_line("Changed %s.", client_path(arena, name));
    else
        output_line("Nothing changed: %s says so already.", client_path(arena, name));
    return true;
}

static int run_set(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct client_changes changes = {0};
    struct list operands;
    const struct flag flags[] = {
        {"user-header", .value = &changes.user_header},
        {"one-user", .given = &changes.is_one_user},
        {"adopt-state", .given = &changes.adopts_state},
        {0},
    };

    if (!options_parse(&arena, argc, argv, &(struct options){flags, 1, 1, NULL}, &operands))
        return COMMAND_MISUSED;

    int user_flags = (changes.user_header != NULL) + changes.is_one_user;

    if (user_flags > 1 || (user_flags == 0 && !changes.adopts_state)) {
        command_fail("give either --user-header or --one-user, or give --adopt-state");
        return COMMAND_MISUSED;
    }
    return output_finish(&arena, set_client(&arena, operands.items[0], &changes, &problem),
                         &problem);
}

COMMAND(run_set, "client set", "NAME [--user-header=HEADER | --one-user] [--adopt-state]",
        "Change how a client names its users, or give them a removed client's state.");
