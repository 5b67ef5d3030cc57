#include "lib/plan/tracked.h"

#include "lib/base/strings.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    INDEX_READ_SIZE = 16 << 20 /* an index is sorted, so names with a dot come early */
};

/* A plugin that can write the folder can forge its index. So no folder of cloud keys, and no name
 * that only ever holds secrets, is here. And nothing that the plugin can undo decides what is a
 * home. */
static const char project_names[] = " .npmrc .yarnrc.yml .condarc .pip/pip.conf .m2/settings.xml"
                                    " .gradle/gradle.properties .terraformrc .my.cnf ";

static bool holds(int folder, const char *path)
{
    return faccessat(folder, path, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0;
}

/* A directory service's accounts are not in /etc/passwd, so the place and the keys count too. */
static bool is_home(struct arena *arena, int folder, const char *host)
{
    FILE *accounts = fopen("/etc/passwd", "re");
    bool is_found = accounts == NULL || string_ends_with(string_folder(arena, host), "/home") ||
                    holds(folder, ".ssh") || holds(folder, ".gnupg");

    for (const struct passwd *user; !is_found && (user = fgetpwent(accounts)) != NULL;)
        is_found = user->pw_dir != NULL && strcmp(user->pw_dir, host) == 0;
    if (accounts != NULL)
        fclose(accounts);
    return is_found;
}

/* In versions 2 and 3 of gitformat-index(5), an entry's path follows two bytes that hold its length
 * and flags. Entries with --assume-unchanged or --skip-worktree do not match, and rightly: that is
 * how people keep a token in a tracked file, and git does not look at such a file. */
static bool index_lists(const char *index, size_t size, const char *path)
{
    size_t length = strlen(path);
    const char *end = index + size;

    for (const char *at = index + 1; (at = memmem(at + 1, (size_t)(end - at), path, length));)
        if ((at[length] == '\0' || at[length] == '/') && at[-2] == 0 &&
            (unsigned char)at[-1] == strlen(at))
            return true;
    return false;
}

bool tracked_is_project_file(struct arena *arena, int folder, const char *host, const char *path)
{
    if (strstr(project_names, arena_format(arena, " %s ", path)) == NULL || !holds(folder, path))
        return false;

    int file = openat(folder, ".git/index", O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char *index = calloc(1, INDEX_READ_SIZE + 1);
    ssize_t size = index == NULL ? -1 : pread(file, index, INDEX_READ_SIZE, 0);
    bool is_tracked = size > 2 && index_lists(index, (size_t)size, path);

    free(index);
    if (file >= 0)
        close(file);
    return is_tracked && !is_home(arena, folder, host);
}
