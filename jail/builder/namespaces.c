#include "jail/builder/builder.h"

#include "lib/wire/status.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

static bool put(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);

    return file >= 0 && write(file, text, strlen(text)) == (ssize_t)strlen(text) &&
           close(file) == 0;
}

bool namespaces_map_ids(const struct account *account, struct problem *problem)
{
    char uids[32];
    char gids[32];

    snprintf(uids, sizeof uids, "%u %u 1", account->uid, account->uid);
    snprintf(gids, sizeof gids, "%u %u 1", account->gid, account->gid);
    return (put("/proc/self/uid_map", uids) && put("/proc/self/setgroups", "deny") &&
            put("/proc/self/gid_map", gids)) ||
           problem_set(problem, "cannot set up the uid map: %m; " CURE_USER_NAMESPACES);
}

void namespaces_enter(const struct account *account, int proc)
{
    struct problem problem;

    /* In a less privileged copy of the mounts, nothing propagates back to the host. */
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 ||
        move_mount(proc, "", AT_FDCWD, "/proc", MOVE_MOUNT_F_EMPTY_PATH) != 0)
        status_die("cannot make the jail's namespaces: %m; " CURE_USER_NAMESPACES);
    if (!namespaces_map_ids(account, &problem))
        status_fail(&problem);
}
