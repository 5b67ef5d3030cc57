#include "lib/os/landlock.h"

#include "lib/base/problem.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RULE_NET_PORT 2
#define FS_FIRST_VERSION (FS(REFER) - 1)
#define FS_OF_FILES \
    (FS(EXECUTE) | FS(READ_FILE) | FS(WRITE_FILE) | FS_TRUNCATE | FS_IOCTL_DEV | FS_RESOLVE_UNIX)

/* What each version of Landlock added. The versions that are missing here added only flags. */
static const struct {
    int since;
    struct landlock_rights adds;
} versions[] = {
    {1, {.file_system = FS_FIRST_VERSION}},
    {2, {.file_system = FS(REFER)}},
    {3, {.file_system = FS_TRUNCATE}},
    {4, {.network = NET_BIND_TCP | NET_CONNECT_TCP}},
    {5, {.file_system = FS_IOCTL_DEV}},
    {6, {.scopes = SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL}},
    {9, {.file_system = FS_RESOLVE_UNIX}}, /* only for sockets that were made outside the sandbox */
    {10, {.network = NET_BIND_UDP | NET_SEND_UDP}},
};

struct landlock_rights landlock_rights_of(int abi)
{
    struct landlock_rights all = {0};

    for (size_t i = 0; i < COUNT(versions) && versions[i].since <= abi; i++) {
        all.file_system |= versions[i].adds.file_system;
        all.network |= versions[i].adds.network;
        all.scopes |= versions[i].adds.scopes;
    }
    return all;
}

int landlock_create(const struct landlock_rights *denied)
{
    /* An older kernel takes a longer struct as long as the fields that it lacks are zero. */
    return (int)syscall(SYS_landlock_create_ruleset, denied, sizeof *denied, 0);
}

bool landlock_allow(int ruleset, int file, uint64_t access)
{
    struct stat status;

    if (fstat(file, &status) != 0)
        return false;

    const struct landlock_path_beneath_attr rule = {
        .allowed_access = S_ISDIR(status.st_mode) ? access : access & FS_OF_FILES,
        .parent_fd = file,
    };

    return rule.allowed_access == 0 ||
           syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool landlock_allow_udp_clients(int ruleset)
{
    const struct {
        uint64_t allowed_access;
        uint64_t port;
    } rule = {NET_BIND_UDP, 0};

    return syscall(SYS_landlock_add_rule, ruleset, RULE_NET_PORT, &rule, 0) == 0;
}

bool landlock_enforce(int ruleset)
{
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 && close(ruleset) == 0;
}
