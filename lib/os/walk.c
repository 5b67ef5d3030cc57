#include "lib/os/walk.h"

#include "lib/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SHOWN_PATH_LIMIT = 900
};

/* A folder that the walk is inside. */
struct walk_level {
    struct walk_level *above;
    const char *name;
    struct stat status;
    size_t path_length;
    struct dirent **children;
    int child_count;
    int next_child;
};

struct walker {
    const struct walk *walk;
    struct walk_level *level; /* NULL above the top */
    int folder;               /* the level's, or AT_FDCWD */
    size_t depth;
    char path[SHOWN_PATH_LIMIT + sizeof "/.../" + NAME_MAX];
};

static struct walk_entry entry_named(struct walker *walker, const char *name)
{
    size_t start = walker->level == NULL ? 0 : walker->level->path_length;
    const char *separator = start == 0 ? "" : "/";

    if (start > SHOWN_PATH_LIMIT) {
        start = SHOWN_PATH_LIMIT;
        separator = "/.../";
    }
    snprintf(walker->path + start, sizeof walker->path - start, "%s%s", separator, name);
    return (struct walk_entry){walker->folder, name, walker->path, walker->depth, {0}};
}

/* Enters a folder, unless it was replaced since the walk looked at it. */
static bool move_to(struct walker *walker, const char *name, const struct stat *expected)
{
    int folder = openat(walker->folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (folder < 0)
        return false;
    file_close(walker->folder);
    walker->folder = folder;
    if (fstat(folder, &status) != 0)
        return false;
    errno = ESTALE;
    return status.st_dev == expected->st_dev && status.st_ino == expected->st_ino;
}

static bool descend(struct walker *walker, const struct walk_entry *entry)
{
    struct walk_level *level = malloc(sizeof *level);

    if (level == NULL)
        return false;
    *level = (struct walk_level){.above = walker->level,
                                 .name = entry->name,
                                 .status = entry->status,
                                 .path_length = strlen(entry->path)};
    walker->level = level;
    walker->depth++;
    if (!move_to(walker, entry->name, &entry->status))
        return false;
    level->child_count = scandirat(walker->folder, ".", &level->children, NULL, alphasort);
    return level->child_count >= 0;
}

static void drop_level(struct walker *walker)
{
    struct walk_level *level = walker->level;

    for (int index = 0; index < level->child_count; index++)
        free(level->children[index]);
    free(level->children);
    walker->level = level->above;
    walker->depth--;
    free(level);
}

static bool ascend(struct walker *walker)
{
    const char *name = walker->level->name;
    struct stat status = walker->level->status;

    drop_level(walker);
    if (walker->level == NULL) {
        file_close(walker->folder);
        walker->folder = AT_FDCWD;
    } else if (!move_to(walker, "..", &walker->level->status)) {
        return false;
    }

    struct walk_entry entry = entry_named(walker, name);

    entry.status = status;
    return walker->walk->leave == NULL || walker->walk->leave(&entry, walker->walk->context);
}

static bool is_mount_point(const struct walk_entry *entry)
{
    struct statx status;

    return statx(entry->folder, entry->name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

static bool visit(struct walker *walker, const char *name)
{
    struct walk_entry entry = entry_named(walker, name);

    if (fstatat(entry.folder, name, &entry.status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT && entry.depth > 0;
    if (entry.depth > 0 && is_mount_point(&entry)) {
        errno = EXDEV;
        return false;
    }
    return walker->walk->visit(&entry, walker->walk->context) &&
           (!S_ISDIR(entry.status.st_mode) || descend(walker, &entry));
}

static bool step(struct walker *walker)
{
    struct walk_level *level = walker->level;

    if (level->next_child == level->child_count)
        return ascend(walker);

    const char *name = level->children[level->next_child++]->d_name;

    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || visit(walker, name);
}

static const char *reason(int error)
{
    if (error == EXDEV)
        return "something is mounted there; unmount it first";
    if (error == ESTALE)
        return "it changed meanwhile; try again when nothing is using it";
    return strerror(error);
}

bool walk_tree(const char *path, const struct walk *walk, struct problem *problem)
{
    struct walker walker = {.walk = walk, .folder = AT_FDCWD};
    bool good = visit(&walker, path);

    while (good && walker.level != NULL)
        good = step(&walker);
    if (!good)
        problem_set(problem, "cannot %s %s: %s", walk->verb, walker.path, reason(errno));
    while (walker.level != NULL)
        drop_level(&walker);
    file_close(walker.folder);
    return good;
}
