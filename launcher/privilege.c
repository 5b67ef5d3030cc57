#include "launcher/privilege.h"

#include <grp.h>
#include <sys/capability.h>
#include <unistd.h>

/* The change of UID empties all sets but the inheritable one, unless a securebit says otherwise. */
static bool drop_capabilities(void)
{
    cap_t none = cap_init();
    cap_t held = none != NULL && cap_set_proc(none) == 0 ? cap_get_proc() : NULL;
    bool are_dropped = held != NULL && cap_compare(held, none) == 0;

    cap_free(held);
    cap_free(none);
    return are_dropped;
}

static bool has_only_these_ids(uid_t real_uid, const struct account *account)
{
    uid_t uids[3];
    gid_t gids[3];

    return getresuid(&uids[0], &uids[1], &uids[2]) == 0 && uids[0] == real_uid &&
           uids[1] == account->uid && uids[2] == account->uid &&
           getresgid(&gids[0], &gids[1], &gids[2]) == 0 && gids[0] == account->gid &&
           gids[1] == account->gid && gids[2] == account->gid && getgroups(0, NULL) == 0;
}

bool privilege_drop(uid_t real_uid, const struct account *account, struct problem *problem)
{
    /* Groups, then GID, then UID: each of these steps needs the privilege that the next ends. */
    if (setgroups(0, NULL) != 0 || setresgid(account->gid, account->gid, account->gid) != 0 ||
        setresuid(real_uid, account->uid, account->uid) != 0 || !drop_capabilities())
        return problem_set(problem, "cannot become %s: %m; run 'switchboard doctor'",
                           account->name);
    if (!has_only_these_ids(real_uid, account) || setuid(0) == 0 || setgid(0) == 0)
        return problem_set(problem, "cannot prove that root is given up; run 'switchboard doctor'");
    return true;
}

bool privilege_return_to_caller(void)
{
    if (geteuid() == getuid() && getegid() == getgid())
        return true;
    /* What root has opened goes first: the caller may be able to trace what is wholly its own. */
    closefrom(STDERR_FILENO + 1);
    return setresgid(getgid(), getgid(), getgid()) == 0 &&
           setresuid(getuid(), getuid(), getuid()) == 0;
}
