/* switchboard state list, state remove */
#include "admin/commands/state.h"

#include "admin/cli/command.h"
#include "admin/cli/output.h"
#include "admin/commands/jails.h"
#include "admin/store/lock.h"
#include "os/file.h"
#include "os/tree.h"
#include "policy/paths.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A folder moves here first, so that no launch finds half of one. */
#define REMOVED_DIR STATE_DIR "/.removed"

enum {
    STATE_DEPTH = 4 /* CALLER_UID/PLUGIN/PROFILE/INSTANCE */
};

static const struct column columns[] = {
    {"PLUGIN", "plugin", CELL_PLAIN},
    {"PROFILE", "profile", CELL_PLAIN},
    {"INSTANCE", "instance", CELL_PLAIN},
    {"CALLER", "caller", CELL_PLAIN},
    {"SIZE", "size_bytes", CELL_BYTES},
    {"IN USE", "in_use", CELL_PLAIN},
    {0},
};

static struct identity identity_of(struct arena *arena, const char *path)
{
    char *rest = arena_format(arena, "%s", path + strlen(STATE_DIR "/"));
    struct identity identity;

    identity.caller = (uid_t)strtoul(strsep(&rest, "/"), NULL, 10);
    identity.plugin = strsep(&rest, "/");
    identity.profile = strsep(&rest, "/");
    identity.instance = rest;
    return identity;
}

static bool gather(struct arena *arena, const char *folder, int depth,
                   const struct selection *selection, struct list *paths, struct problem *problem)
{
    struct list names;

    if (depth == STATE_DEPTH) {
        struct identity identity = identity_of(arena, folder);

        if (selection_matches(selection, &identity))
            list_append(arena, paths, folder);
        return true;
    }
    if (!file_list_folder(arena, folder, &names, problem))
        return problem->error_number == ENOTDIR;
    for (size_t index = 0; index < names.count; index++) {
        const char *name = names.items[index];
        bool is_ours = depth == 0 ? name[strspn(name, "0123456789")] == '\0' : name[0] != '.';

        if (is_ours && !gather(arena, arena_format(arena, "%s/%s", folder, name), depth + 1,
                               selection, paths, problem))
            return false;
    }
    return true;
}

static const struct jail *find_user(const struct jails *jails, const struct identity *identity)
{
    const struct selection same = {identity->plugin, identity->profile, identity->instance, NULL};

    for (const struct jail *jail = jails->items; jail < jails->items + jails->count; jail++)
        if (jail->identity.caller == identity->caller && selection_matches(&same, &jail->identity))
            return jail;
    return NULL;
}

bool state_count(struct arena *arena, const struct selection *selection, size_t *count,
                 struct problem *problem)
{
    struct list paths = {0};
    bool good = gather(arena, STATE_DIR, 0, selection, &paths, problem);

    *count = paths.count;
    return good;
}

bool state_remove(struct arena *arena, const struct selection *selection, struct problem *problem)
{
    struct list paths = {0};
    struct jails jails;

    if (!gather(arena, STATE_DIR, 0, selection, &paths, problem) ||
        !jails_find(arena, selection, &jails, problem))
        return false;
    for (size_t index = 0; index < paths.count; index++) {
        struct identity identity = identity_of(arena, paths.items[index]);
        const struct jail *jail = find_user(&jails, &identity);
        uint64_t bytes;

        if (jail != NULL)
            return problem_set(problem, "a running jail uses %s; end it with 'switchboard stop %d'",
                               paths.items[index], jail->pid);
        /* The walk refuses a mount inside, which is best known before anything has moved. */
        if (!tree_measure(paths.items[index], &bytes, problem))
            return false;
    }
    for (size_t index = 0; index < paths.count; index++) {
        const char *path = paths.items[index];

        if (!file_make_folder(REMOVED_DIR, 0700, problem))
            return false;
        if (rename(path,
                   arena_format(arena, REMOVED_DIR "/%08x%08x", arc4random(), arc4random())) != 0)
            return problem_set(problem, "cannot remove %s: %m", path);
        output_line("Removed %s.", path);
    }
    return tree_remove(REMOVED_DIR, problem);
}

static json_t *describe(struct arena *arena, const char *path, const struct jails *jails)
{
    struct identity identity = identity_of(arena, path);
    json_t *row = selection_describe(&identity);
    struct problem ignored;
    uint64_t bytes;

    json_object_set_new(row, "path", output_string(path));
    /* A running plugin can upset the count, but not the listing. */
    json_object_set_new(row, "size_bytes",
                        tree_measure(path, &bytes, &ignored) ? json_integer((json_int_t)bytes)
                                                             : json_null());
    json_object_set_new(row, "in_use", json_boolean(find_user(jails, &identity) != NULL));
    return row;
}

static int run_list(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct selection selection;
    struct list paths = {0};
    struct jails jails;
    bool as_json = false;

    if (!selection_parse(&arena, argc, argv, "json", &as_json, &selection))
        return COMMAND_MISUSED;
    if (!gather(&arena, STATE_DIR, 0, &selection, &paths, &problem) ||
        !jails_find(&arena, &selection, &jails, &problem))
        return output_finish(&arena, false, &problem);

    json_t *rows = json_array();

    for (size_t index = 0; index < paths.count; index++)
        json_array_append_new(rows, describe(&arena, paths.items[index], &jails));
    output_listing(&arena, rows, columns, as_json);
    return output_finish(&arena, true, &problem);
}

static int run_remove(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct selection selection;
    bool all = false;
    size_t count = 0;

    if (!selection_parse(&arena, argc, argv, "all", &all, &selection))
        return COMMAND_MISUSED;
    if (all != selection_is_everything(&selection)) {
        command_fail("say which state to remove, by a plugin or flags, or else give --all alone");
        return COMMAND_MISUSED;
    }

    bool good =
        lock_take(&problem) && state_count(&arena, &selection, &count, &problem) &&
        state_remove(&arena, &selection, &problem) &&
        (all || count > 0 ||
         problem_set(&problem,
                     "there is no such state; 'switchboard state list' shows what there is"));

    return output_finish(&arena, good, &problem);
}

COMMAND(run_list, "state list", "[PLUGIN] [--profile=P] [--instance=I] [--caller=USER] [--json]",
        "List the plugins' lasting folders, with their sizes.");
COMMAND(run_remove, "state remove", "[PLUGIN] [--profile=P] [--instance=I] [--caller=USER] | --all",
        "Delete lasting folders that no running jail uses.");
