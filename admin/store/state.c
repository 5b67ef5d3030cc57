#include "admin/store/state.h"

#include "os/file.h"
#include "os/tree.h"
#include "policy/paths.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A folder moves here first, so that no launch finds half of one. */
#define REMOVED_DIR STATE_DIR "/.removed"

enum {
    STATE_DEPTH = 4 /* CALLER_UID/PLUGIN/PROFILE/INSTANCE */
};

struct jail_names state_names(struct arena *arena, const char *path)
{
    char *rest = arena_format(arena, "%s", path + strlen(STATE_DIR "/"));
    struct jail_names names;

    names.caller = (uid_t)strtoul(strsep(&rest, "/"), NULL, 10);
    names.plugin = strsep(&rest, "/");
    names.profile = strsep(&rest, "/");
    names.instance = rest;
    return names;
}

static bool gather(struct arena *arena, const char *folder, int depth,
                   const struct selection *selection, struct list *paths, struct problem *problem)
{
    struct list names;

    if (depth == STATE_DEPTH) {
        struct jail_names owner = state_names(arena, folder);

        if (selection_matches(selection, &owner))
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

bool state_find(struct arena *arena, const struct selection *selection, struct list *paths,
                struct problem *problem)
{
    *paths = (struct list){0};
    return gather(arena, STATE_DIR, 0, selection, paths, problem);
}

const struct running_jail *state_find_jail(const struct running_jails *jails,
                                           const struct jail_names *names)
{
    const struct selection same = {names->plugin, names->profile, names->instance, NULL};

    for (const struct running_jail *jail = jails->items; jail < jails->items + jails->count; jail++)
        if (jail->names.caller == names->caller && selection_matches(&same, &jail->names))
            return jail;
    return NULL;
}

bool state_remove(struct arena *arena, const struct selection *selection, struct list *removed,
                  struct problem *problem)
{
    struct list paths = {0};
    struct running_jails jails;

    if (!state_find(arena, selection, &paths, problem) ||
        !running_find(arena, selection, &jails, problem))
        return false;
    for (size_t index = 0; index < paths.count; index++) {
        struct jail_names names = state_names(arena, paths.items[index]);
        const struct running_jail *jail = state_find_jail(&jails, &names);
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
        list_append(arena, removed, path);
    }
    return tree_remove(REMOVED_DIR, problem);
}
