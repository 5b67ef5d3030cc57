/* A plugin's files are readable by every user of the host, so copying a folder there must not open
 * up what its owner kept private. */
#include "lib/os/tree.h"

#include "lib/base/strings.h"
#include "lib/os/walk.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct private_search {
    struct arena *arena;
    struct tree_privacy *privacy;
    bool is_sheltered;  /* a folder above the top keeps other users out */
    size_t passed_over; /* the depth of the folder whose content is being passed over, or 0 */
};

static bool is_public(mode_t mode)
{
    mode_t needed = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;

    return (!S_ISDIR(mode) && !S_ISREG(mode)) || (mode & needed) == needed;
}

bool tree_name_is_for_secrets(const char *name)
{
    if (string_starts_with(name, ".env."))
        return !string_is_among(strrchr(name, '.'),
                                STRINGS(".example", ".sample", ".template", ".dist"));
    return string_is_among(name, STRINGS(".env", ".envrc", ".npmrc", ".netrc", ".pypirc", ".pgpass",
                                         ".git-credentials"));
}

static bool is_sheltered(struct arena *arena, const char *path)
{
    struct stat status;

    while (strcmp(path, "/") != 0) {
        path = string_folder(arena, path);
        if (stat(path, &status) != 0 || (status.st_mode & S_IXOTH) == 0)
            return true;
    }
    return false;
}

static bool search_visit(const struct walk_entry *entry, void *context)
{
    struct private_search *search = context;
    struct tree_privacy *privacy = search->privacy;
    mode_t mode = entry->status.st_mode;

    if (search->passed_over != 0 && entry->depth > search->passed_over)
        return true;
    search->passed_over = entry->depth;
    if (entry->depth > 0 && strcmp(entry->name, TREE_GIT) == 0)
        return true;
    if (!is_public(mode)) {
        list_append(search->arena, &privacy->closed,
                    arena_format(search->arena, "%s", entry->path));
        return true;
    }
    search->passed_over = 0;
    if (search->is_sheltered && entry->depth == 1 && S_ISREG(mode) &&
        tree_name_is_for_secrets(entry->name))
        list_append(search->arena, &privacy->sheltered,
                    arena_format(search->arena, "%s", entry->path));
    return true;
}

bool tree_find_private(struct arena *arena, const char *path, struct tree_privacy *privacy,
                       struct problem *problem)
{
    char real[PATH_MAX];

    *privacy = (struct tree_privacy){0};
    if (realpath(path, real) == NULL)
        return problem_set(problem, "cannot read %s: %m", path);

    struct private_search search = {arena, privacy, is_sheltered(arena, real), 0};

    return walk_tree(real, &(struct walk){"copy", search_visit, NULL, &search}, problem);
}
