#include "gateway/journal.h"
#include "gateway/monitor/monitor.h"
#include "lib/policy/admission.h"
#include "lib/policy/gateway.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Unlike identity_become, this keeps the user's groups: one of them may run the launcher. */
static void become_gateway_user(void)
{
    const struct passwd *user = getpwnam(GATEWAY_USER);

    if (user == NULL || user->pw_uid == 0 || user->pw_gid == 0)
        journal_die("the user " GATEWAY_USER " is missing, or is root; run install.sh again");

    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;

    if (initgroups(GATEWAY_USER, gid) != 0)
        journal_die("cannot become " GATEWAY_USER ": initgroups: %m");
    if (setresgid(gid, gid, gid) != 0)
        journal_die("cannot become " GATEWAY_USER ": setresgid: %m");
    if (setresuid(uid, uid, uid) != 0)
        journal_die("cannot become " GATEWAY_USER ": setresuid: %m");
    if (setuid(0) == 0 || setgid(0) == 0)
        journal_die("cannot give root up: it can be regained");
}

void account_drop_root(void)
{
    struct problem problem;

    if (getuid() == 0 || geteuid() == 0)
        become_gateway_user();
    if (!admission_check_group(&problem))
        journal_die("%s", problem.text);
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 0)
        journal_die("the launcher cannot work under NoNewPrivileges; start the gateway without it");
    /* Users' tokens pass through this process. */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0)
        journal_die("cannot keep this process from being dumped: %m");
}
