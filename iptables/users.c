#include "iptables/users.h"

#include "iptables/probe.h"
#include "iptables/resolver_copy.h"
#include "lib/os/accounts.h"
#include "lib/policy/account.h"
#include "lib/policy/catalog.h"
#include "lib/policy/name.h"
#include "lib/policy/neighbours.h"
#include "lib/policy/own_accounts.h"
#include "lib/policy/paths.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* setup/purge.sh finds the accounts to purge by this text. */
#define ACCOUNT_COMMENT "MCP Switchboard profile"

static const struct ini_entry *user_entry(const struct profile *profile)
{
    return ini_find(&profile->ini, "profile", "user");
}

static bool refuse_shared(const struct profile *profile, const struct profile *other,
                          struct problem *problem)
{
    return ini_refuse(user_entry(profile), problem,
                      "'%.80s' is also the user of profile '%s', and the firewall tells profiles "
                      "apart by their users; give each its own",
                      profile->user, other->name);
}

static bool create_user(struct arena *arena, const struct profile *profile, struct problem *problem)
{
    if (getpwnam(profile->user) != NULL)
        return true;
    if (!name_is_valid(profile->user) || isdigit((unsigned char)profile->user[0]))
        return ini_refuse(user_entry(profile), problem,
                          "cannot create the user '%.80s'; use a-z 0-9 _ - and start with a letter",
                          profile->user);
    return accounts_create(arena, profile->user, ACCOUNT_COMMENT, problem);
}

static void append(struct arena *arena, struct firewall_users *users, uid_t uid,
                   const struct profile *profile)
{
    struct firewall_user **end = &users->first;

    while (*end != NULL)
        end = &(*end)->next;
    *end = arena_allocate(arena, sizeof **end);
    **end = (struct firewall_user){.uid = uid, .profile = profile};
}

/* Two names may still share one UID. */
static bool add_profile(struct arena *arena, struct firewall_users *users,
                        const struct profile *profile, struct problem *problem)
{
    struct account account;

    if (!account_of_profile(&profile->ini, &account, problem) ||
        !own_accounts_check(&profile->ini, &account, problem))
        return false;

    const struct firewall_user *other = users_find(users, account.uid);

    if (other != NULL)
        return refuse_shared(profile, other->profile, problem);
    append(arena, users, account.uid, profile);
    return true;
}

bool users_load(struct arena *arena, bool create_users, struct firewall_users *users,
                struct problem *problem)
{
    struct list names;

    *users = (struct firewall_users){.resolver_text = resolver_copy_read_host(arena)};
    resolvers_add(&users->resolvers, users->resolver_text);
    users->reachable_resolvers = users->resolvers;
    if (!neighbours_read(arena, &users->neighbours, problem) ||
        !catalog_names(arena, PROFILES_DIR, ".ini", &names, problem))
        return false;

    struct profile *profiles = arena_allocate(arena, names.count * sizeof *profiles);

    for (size_t i = 0; i < names.count; i++) {
        if (!profile_load(arena, names.items[i], &profiles[i], problem))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(profiles[earlier].user, profiles[i].user) == 0)
                return refuse_shared(&profiles[i], &profiles[earlier], problem);
    }
    for (size_t i = 0; i < names.count; i++) {
        if (create_users && !create_user(arena, &profiles[i], problem))
            return false;
        if (!add_profile(arena, users, &profiles[i], problem))
            return false;
    }
    return true;
}

const struct firewall_user *users_find(const struct firewall_users *users, uid_t uid)
{
    const struct firewall_user *user = users->first;

    while (user != NULL && user->uid != uid)
        user = user->next;
    return user;
}

/* /proc/PID belongs to the process's effective UID, even if it is not dumpable. A jail has its own
 * pid namespace from its first moment, which tells it from the user's other processes.
 * Without CAP_SYS_PTRACE we may not look at that, and then take the process for a jail's. */
static bool is_jailed_as(int processes, const char *pid, uid_t uid, ino_t own_namespace)
{
    char path[NAME_MAX + sizeof "/ns/pid"];
    struct stat status;

    snprintf(path, sizeof path, "%s/ns/pid", pid);
    if (fstatat(processes, pid, &status, 0) != 0 || status.st_uid != uid)
        return false;
    return fstatat(processes, path, &status, 0) == 0 ? status.st_ino != own_namespace
                                                     : errno == EACCES;
}

static bool runs_jails(uid_t uid)
{
    struct stat own = {0};
    DIR *processes = opendir("/proc");
    bool is_found = false;

    if (processes == NULL)
        return true;
    stat("/proc/self/ns/pid", &own);
    for (const struct dirent *entry; !is_found && (entry = readdir(processes)) != NULL;)
        is_found = is_jailed_as(dirfd(processes), entry->d_name, uid, own.st_ino);
    closedir(processes);
    return is_found;
}

void users_keep_if_jailed(struct arena *arena, struct firewall_users *users, uid_t uid)
{
    if (users_find(users, uid) == NULL && runs_jails(uid))
        append(arena, users, uid, NULL);
}
