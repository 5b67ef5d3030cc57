#include "lib/wire/status.h"
#include "loader/loader.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Rights that are newer than Debian 12's headers. */
#define FS_TRUNCATE (UINT64_C(1) << 14)
#define FS_IOCTL_DEV (UINT64_C(1) << 15)
#define FS_RESOLVE_UNIX (UINT64_C(1) << 16)
#define NET_BIND_TCP (UINT64_C(1) << 0)
#define NET_BIND_UDP (UINT64_C(1) << 2)
#define RULE_NET_PORT 2
#define SCOPE_ABSTRACT_UNIX_SOCKET (UINT64_C(1) << 0)
#define SCOPE_SIGNAL (UINT64_C(1) << 1)

#define FS(name) LANDLOCK_ACCESS_FS_##name
#define FS_FIRST_VERSION (FS(REFER) - 1)
#define FS_OF_FILES \
    (FS(EXECUTE) | FS(READ_FILE) | FS(WRITE_FILE) | FS_TRUNCATE | FS_IOCTL_DEV | FS_RESOLVE_UNIX)
#define FS_TO_READ (FS(EXECUTE) | FS(READ_FILE) | FS(READ_DIR))
#define FS_TO_WRITE                                                                   \
    (FS(WRITE_FILE) | FS_TRUNCATE | FS(REMOVE_DIR) | FS(REMOVE_FILE) | FS(MAKE_DIR) | \
     FS(MAKE_REG) | FS(MAKE_SOCK) | FS(MAKE_FIFO) | FS(MAKE_SYM) | FS(REFER))

struct ruleset {
    uint64_t file_system;
    uint64_t network;
    uint64_t scopes;
};

/* What each version of Landlock adds to what we deny by default. */
static const struct {
    int since;
    struct ruleset adds;
} versions[] = {
    {1, {.file_system = FS_FIRST_VERSION}},
    {2, {.file_system = FS(REFER)}},
    {3, {.file_system = FS_TRUNCATE}},
    {4, {.network = NET_BIND_TCP}},
    {5, {.file_system = FS_IOCTL_DEV}},
    {6, {.scopes = SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL}},
    {9, {.file_system = FS_RESOLVE_UNIX}}, /* only for sockets that were made outside the jail */
    {10, {.network = NET_BIND_UDP}},
};

static const uint64_t rights[] = {
    [ACCESS_LIST] = FS(READ_DIR),
    [ACCESS_READ] = FS_TO_READ,
    [ACCESS_WRITE] = FS_TO_READ | FS_TO_WRITE,
    [ACCESS_DEVICE] = FS(READ_DIR) | FS(READ_FILE) | FS(WRITE_FILE) | FS_TRUNCATE | FS_IOCTL_DEV,
    [ACCESS_SOCKET] = FS(READ_DIR) | FS_RESOLVE_UNIX,
};

static struct ruleset denied_by_default(const struct loader_config_header *header)
{
    struct ruleset all = {0};

    for (size_t i = 0; i < COUNT(versions) && versions[i].since <= header->landlock_abi; i++) {
        all.file_system |= versions[i].adds.file_system;
        all.scopes |= versions[i].adds.scopes;
        /* On a network of its own, a plugin may listen. */
        if (header->shares_network)
            all.network |= versions[i].adds.network;
    }
    return all;
}

static void allow(int ruleset, const char *path, uint64_t access)
{
    int file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (file < 0 || fstat(file, &status) != 0)
        status_die("cannot open %s for its Landlock rule: %m", path);

    struct landlock_path_beneath_attr rule = {
        .allowed_access = S_ISDIR(status.st_mode) ? access : access & FS_OF_FILES,
        .parent_fd = file,
    };

    if (rule.allowed_access != 0 &&
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
        status_die("cannot add the Landlock rule for %s: %m", path);
    close(file);
}

/* Port 0 leaves the choice to the kernel. Clients bind it, musl's resolver among them. */
static void allow_udp_clients(int ruleset)
{
    const struct {
        uint64_t allowed_access;
        uint64_t port;
    } rule = {NET_BIND_UDP, 0};

    if (syscall(SYS_landlock_add_rule, ruleset, RULE_NET_PORT, &rule, 0) != 0)
        status_die("cannot add the Landlock rule for UDP: %m");
}

void landlock_apply(const struct loader_config *config)
{
    /* An older kernel takes a longer struct as long as the fields that it lacks are zero. */
    const struct ruleset denied = denied_by_default(&config->header);
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &denied, sizeof denied, 0);

    if (ruleset < 0)
        status_die("cannot create a Landlock ruleset: %m; run 'switchboard doctor'");
    for (size_t i = 0; i < config->header.rule_count; i++)
        allow(ruleset, config->rule_paths[i],
              rights[config->rule_accesses[i]] & denied.file_system);
    if (denied.network & NET_BIND_UDP)
        allow_udp_clients(ruleset);
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) != 0)
        status_die("cannot put Landlock in force: %m; run 'switchboard doctor'");
    close(ruleset);
}
