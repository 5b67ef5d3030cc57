/* Makes an instance's folder in a `.per_instance` grant, and makes it the caller's own. */
#include "jail/builder/stage.h"

#include "lib/plan/instance_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Of two launches that append at once, the one whose line comes first has the folder. */
static bool write_claim(struct arena *arena, int base, const char *instance, const char *caller)
{
    const char *line = instance_folder_claim_line(arena, caller);
    int file = openat(base, instance_folder_claim_name(arena, instance),
                      O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);

    /* The plan accepts a folder that we cannot write only for a plugin with a single caller. */
    if (file < 0)
        return faccessat(base, ".", W_OK, AT_EACCESS) != 0;
    return write(file, line, strlen(line)) == (ssize_t)strlen(line) && fsync(file) == 0 &&
           close(file) == 0;
}

static bool claim(struct arena *arena, int base, const char *instance, const char *caller)
{
    enum instance_claim found = instance_folder_read_claim(arena, base, instance, caller);

    if (found == CLAIM_NONE) {
        if (!write_claim(arena, base, instance, caller))
            return false;
        found = instance_folder_read_claim(arena, base, instance, caller);
    }
    if (found == CLAIM_OTHERS)
        errno = EBUSY;
    return found == CLAIM_OWN || found == CLAIM_NONE;
}

/* Takes those rights from a folder of our own that every user of the host can use. One that is
 * already closed to them keeps what the administrator has given to a group. */
static bool close_to_others(int parent, const char *name, mode_t rights)
{
    struct stat status;

    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    return status.st_uid != geteuid() || (status.st_mode & S_IRWXO) == 0 ||
           fchmodat(parent, name, status.st_mode & ALLPERMS & ~rights, AT_SYMLINK_NOFOLLOW) == 0 ||
           errno == EROFS;
}

bool stage_instance_prepare(int base, const char *name, const char *caller)
{
    struct arena arena = {0};
    bool is_ours = caller == NULL || strchr(name, INSTANCE_FOLDER_MARK) != NULL ||
                   claim(&arena, base, name, caller);

    arena_free(&arena);
    /* A plugin can open its own folder up again, but not the one above. */
    return is_ours && (mkdirat(base, name, 0700) == 0 || errno == EEXIST) &&
           close_to_others(base, name, S_IRWXG | S_IRWXO) &&
           (caller == NULL || close_to_others(base, ".", S_IRWXO));
}
