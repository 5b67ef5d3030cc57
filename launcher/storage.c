#include "launcher/launcher.h"

#include "lib/policy/paths.h"
#include "lib/policy/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <time.h>
#include <unistd.h>

/* Makes a folder in one that only root can change. Another launch may have just made it. */
static bool make_folder(struct arena *arena, const char **path, const char *name,
                        struct problem *problem)
{
    struct trusted_path parent;

    if (!trust_resolve(*path, TRUST_ROOT_ONLY, &parent, problem))
        return false;
    *path = arena_format(arena, "%s/%s", parent.path, name);
    return mkdir(*path, 0700) == 0 || errno == EEXIST ||
           problem_set(problem, "cannot create %s: %m; check the disk", *path);
}

/* Root never looks inside the last folder, which the plugin controls. */
bool storage_open_state(struct arena *arena, struct handoff *handoff, struct problem *problem)
{
    const struct request *request = &handoff->subject.request;
    const struct account *account = &handoff->account;
    const char *names[] = {
        arena_format(arena, "%u", handoff->subject.caller_uid),
        request->plugin,
        request->profile,
        request->instance[0] == '\0' ? DEFAULT_INSTANCE : request->instance,
    };
    const char *path = STATE_DIR;
    struct stat status;

    for (size_t i = 0; i < COUNT(names); i++)
        if (!make_folder(arena, &path, names[i], problem))
            return false;

    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (folder < 0 || fstat(folder, &status) != 0)
        return problem_set(problem, "cannot open the state folder %s: %m", path);
    if (status.st_uid != 0 && status.st_uid != account->uid)
        return problem_set(problem,
                           "the state in %s belongs to another user; run: chown -hR %s: %s", path,
                           account->name, path);
    /* The profile's user cannot pass the folders above, so the builder gets a mount, not a path. */
    if (fchown(folder, account->uid, account->gid) == 0 && fchmod(folder, 0700) == 0)
        handoff->slots[SLOT_STATE] =
            open_tree(folder, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return handoff->slots[SLOT_STATE] >= 0 ||
           problem_set(problem, "cannot hand over the state folder %s: %m", path);
}

bool storage_open_denied(struct arena *arena, struct handoff *handoff, struct problem *problem)
{
    struct trusted_path folder;

    if (!trust_resolve(DENIED_DIR, TRUST_ROOT_ONLY, &folder, problem))
        return false;

    const char *path = arena_format(arena, "%s/%s", folder.path, handoff->subject.request.plugin);

    handoff->slots[SLOT_DENIED] =
        open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return handoff->slots[SLOT_DENIED] >= 0 || problem_set(problem, "cannot open %s: %m", path);
}

/* A caller's service with ProtectSystem=strict sees the record read-only. A copy of that mount,
 * which is attached nowhere and serves for this one file, need not be. */
static int open_past_read_only(const char *name, int flags)
{
    struct mount_attr writable = {.attr_clr = MOUNT_ATTR_RDONLY};
    int view = open_tree(AT_FDCWD, RECORD_DIR, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

    if (view < 0 || mount_setattr(view, "", AT_EMPTY_PATH, &writable, sizeof writable) != 0)
        return -1;
    return openat(view, name, flags, 0600);
}

bool storage_open_record(struct handoff *handoff, struct problem *problem)
{
    const int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    int *slot = &handoff->slots[SLOT_RECORD];
    const time_t now = time(NULL);
    struct trusted_path folder;
    char path[sizeof RECORD_DIR + 32];

    strftime(path, sizeof path, RECORD_DIR "/" RECORD_FILE_FORMAT, gmtime(&now));
    if (!trust_resolve(RECORD_DIR, TRUST_ROOT_ONLY, &folder, problem))
        return false;
    *slot = open(path, flags, 0600);
    if (*slot < 0 && errno == EROFS)
        *slot = open_past_read_only(path + sizeof RECORD_DIR, flags);
    return *slot >= 0 ||
           problem_set(problem, "cannot open the record %s: %m; check its disk", path);
}
