#include "admin/store/lock.h"

#include "admin/cli/command.h"
#include "admin/record/changes.h"
#include "admin/store/collect.h"
#include "lib/os/file.h"
#include "lib/policy/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int held_lock = -1;

bool lock_check_root(struct problem *problem)
{
    return geteuid() == 0 ||
           problem_set(problem, "only root can change the installation; run this with sudo");
}

bool lock_take(struct problem *problem)
{
    if (held_lock >= 0)
        return true;
    if (!lock_check_root(problem))
        return false;
    umask(022);
    /* New files take our group, and policy files should have root's. */
    if (setegid(0) != 0)
        return problem_set(problem, "cannot take root's group: %m");
    if (!file_make_folder(VARIABLE_DIR, 0755, problem))
        return false;

    int descriptor = open(LOCK_PATH, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool held = descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    if (!held && descriptor >= 0) {
        command_fail("waiting for another switchboard command to finish");
        held = TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX)) == 0;
    }
    if (!held) {
        file_close(descriptor);
        return problem_set(problem, "cannot lock " LOCK_PATH ": %m");
    }
    held_lock = descriptor;
    changes_announce();
    collect_leftovers();
    return true;
}

void lock_release(void)
{
    file_close(held_lock);
    held_lock = -1;
}
