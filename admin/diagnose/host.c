#include "admin/diagnose/host.h"

#include "os/file.h"
#include "plan/plan.h"
#include "policy/paths.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define APPARMOR_PROFILE "/etc/apparmor.d/mcp-switchboard"

enum {
    SETTING_LIMIT = 4096,
    NOBODY = 65534,
};

/* How far the trial of namespaces came: its exit code. */
enum namespace_outcome {
    NAMESPACES_WORK,
    NAMESPACES_REFUSED,
    NAMESPACES_WITHOUT_PROC,
};

static const char *read_setting(struct arena *arena, const char *path)
{
    struct problem ignored;
    char *text;

    if (!file_read(arena, path, SETTING_LIMIT, &text, NULL, &ignored))
        return "";
    text[strcspn(text, "\n")] = '\0';
    return text;
}

static bool setting_is(struct arena *arena, const char *path, const char *value)
{
    return strcmp(read_setting(arena, path), value) == 0;
}

static void examine_privileges(struct findings *findings)
{
    static const struct {
        int number;
        const char *name;
        const char *purpose;
    } needed[] = {
        {CAP_SYS_ADMIN, "SYS_ADMIN", "make a jail's pid namespace"},
        {CAP_NET_ADMIN, "NET_ADMIN", "load the firewall"},
        {CAP_SETUID, "SETUID", "become a profile's user"},
        {CAP_SETGID, "SETGID", "take a profile's group"},
        {CAP_CHOWN, "CHOWN", "give a plugin its state folder"},
    };
    unsigned errors = findings->counts[LEVEL_ERROR];

    findings->topic = "privileges";
    for (size_t index = 0; index < COUNT(needed); index++)
        if (prctl(PR_CAPBSET_READ, needed[index].number) != 1)
            findings_add(findings, LEVEL_ERROR,
                         "without CAP_%s, root cannot %s; start the container with --cap-add=%s",
                         needed[index].name, needed[index].purpose, needed[index].name);
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        findings_add(findings, LEVEL_ERROR,
                     "no_new_privs is set, which disables setuid; drop the container's "
                     "no-new-privileges option, or the unit's NoNewPrivileges=");
    if (findings->counts[LEVEL_ERROR] == errors)
        findings_add(findings, LEVEL_OK,
                     "setuid works, and root has the capabilities that a launch needs");
}

static enum namespace_outcome outcome_of(pid_t child)
{
    int status;

    if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status))
        return NAMESPACES_REFUSED;
    return (enum namespace_outcome)WEXITSTATUS(status);
}

/* Does what bwrap will: as a user with no privilege, makes the namespaces and mounts a /proc. */
static enum namespace_outcome try_namespaces(void)
{
    static const struct account nobody = {"nobody", NOBODY, NOBODY};
    struct problem ignored;

    if (geteuid() == 0 && !identity_become(&nobody, &ignored))
        return NAMESPACES_REFUSED;
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC |
                CLONE_NEWUTS | CLONE_NEWCGROUP) != 0)
        return NAMESPACES_REFUSED;

    pid_t child = fork();

    if (child == 0)
        _exit(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0
                  ? NAMESPACES_WORK
                  : NAMESPACES_WITHOUT_PROC);
    return outcome_of(child);
}

static const char *namespace_cure(struct arena *arena)
{
    if (setting_is(arena, "/proc/sys/user/max_user_namespaces", "0"))
        return "run 'sysctl -w user.max_user_namespaces=16384', and keep that in /etc/sysctl.d";
    if (setting_is(arena, "/proc/sys/kernel/unprivileged_userns_clone", "0"))
        return "run 'sysctl -w kernel.unprivileged_userns_clone=1', and keep that in /etc/sysctl.d";
    return "a container needs --cap-add=SYS_ADMIN, --security-opt seccomp=unconfined and "
           "--security-opt apparmor=unconfined; a chroot cannot have them";
}

static void examine_namespaces(struct findings *findings)
{
    findings->topic = "namespaces";
    /* AppArmor would exempt the launcher's programs but not this one, so only a launch can tell. */
    if (setting_is(findings->arena, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
                   "1")) {
        if (file_exists(APPARMOR_PROFILE))
            findings_add(findings, LEVEL_OK,
                         "AppArmor restricts them, and " APPARMOR_PROFILE " is there");
        else
            findings_add(findings, LEVEL_ERROR,
                         "AppArmor restricts user namespaces; copy " DATA_DIR
                         "/apparmor/mcp-switchboard to /etc/apparmor.d, and run 'apparmor_parser "
                         "-r " APPARMOR_PROFILE "'");
        return;
    }

    pid_t child = fork();

    if (child == 0)
        _exit((int)try_namespaces());

    enum namespace_outcome outcome = outcome_of(child);

    if (outcome == NAMESPACES_WORK)
        findings_add(findings, LEVEL_OK, "a user without privilege can make them, and mount /proc");
    else if (outcome == NAMESPACES_WITHOUT_PROC)
        findings_add(findings, LEVEL_ERROR,
                     "a jail cannot mount its own /proc, as happens when parts of this one are "
                     "masked; start the container with --security-opt systempaths=unconfined "
                     "(Docker) or --security-opt unmask=ALL (Podman)");
    else
        findings_add(findings, LEVEL_ERROR,
                     "a user without privilege cannot make user namespaces; %s",
                     namespace_cure(findings->arena));
}

static void examine_filters(struct findings *findings)
{
    int version = plan_landlock_abi();

    findings->topic = "seccomp";
    /* With no program to load, a kernel that has filters answers EFAULT. */
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != 0 && errno == EFAULT)
        findings_add(findings, LEVEL_OK, "the kernel can filter system calls");
    else
        findings_add(findings, LEVEL_ERROR,
                     "the kernel cannot filter system calls; boot one with CONFIG_SECCOMP_FILTER");
    findings->topic = "landlock";
    if (version == 0)
        findings_add(findings, LEVEL_ERROR,
                     "Landlock is not available; boot Linux 5.13 or later with 'landlock' in lsm=, "
                     "and let a container's seccomp profile pass the landlock calls");
    else if (version < LANDLOCK_WITH_SCOPES)
        findings_add(findings, LEVEL_WARNING,
                     "version %d cannot fence off %s, and 'switchboard explain' shows what that "
                     "costs each plugin; Linux 6.12 or later can",
                     version,
                     version < LANDLOCK_WITH_TCP ? "TCP listeners or abstract Unix sockets"
                                                 : "abstract Unix sockets");
    else
        findings_add(findings, LEVEL_OK, "version %d", version);
}

static void examine_cgroups(struct findings *findings)
{
    struct controllers offered;
    struct problem problem;
    unsigned warnings = findings->counts[LEVEL_WARNING];

    findings->topic = "cgroups";
    if (!cgroup_foresee(&offered, &problem)) {
        findings_add(findings, LEVEL_ERROR, "%s", problem.text);
        return;
    }
    if (!offered.memory) {
        findings_add(
            findings, LEVEL_WARNING,
            "no writable cgroup v2 offers the memory controller; mount cgroup2 on " CGROUP_ROOT
            ", or give the container a writable one with no process in its top "
            "cgroup. " PLAN_WITHOUT_CGROUP);
        return;
    }

    const struct {
        const char *name;
        bool is_offered;
    } others[] = {{"cpu", offered.cpu}, {"pids", offered.pids}, {"io", offered.io}};

    for (size_t index = 0; index < COUNT(others); index++)
        if (!others[index].is_offered)
            findings_add(
                findings, LEVEL_WARNING,
                "the %s controller is not offered, so no cgroup enforces that limit; enable "
                "it on the kernel's command line, or delegate it to the container",
                others[index].name);
    if (findings->counts[LEVEL_WARNING] == warnings)
        findings_add(findings, LEVEL_OK,
                     "version 2, with the memory, cpu, pids and io controllers");
}

void host_examine(struct findings *findings)
{
    examine_privileges(findings);
    examine_namespaces(findings);
    examine_filters(findings);
    examine_cgroups(findings);
}
