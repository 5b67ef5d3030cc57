/* What every jail holds: /usr, a made-up /etc, /dev, /proc and /tmp. */
#include "lib/base/strings.h"
#include "lib/plan/hidden.h"
#include "lib/plan/parts.h"
#include "lib/policy/path.h"
#include "lib/policy/runtime.h"
#include "lib/policy/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define RESOLVER_FILE "/etc/resolv.conf"
#define TRUST_STORE "/etc/ssl/certs"

/* clang-format off */
static const struct node fixed_nodes[] = {
    {NODE_PROC,    ACCESS_READ,      "/proc",        NULL,              true,  NULL},
    {NODE_TMPFS,   ACCESS_WRITE,     "/tmp",         NULL,              true,  NULL},
    {NODE_FOLDER,  ACCESS_DEVICE,    "/dev",         NULL,              true,  NULL},
    {NODE_BIND,    ACCESS_DEVICE,    "/dev/null",    "/dev/null",       false, NULL},
    {NODE_BIND,    ACCESS_DEVICE,    "/dev/zero",    "/dev/zero",       false, NULL},
    {NODE_BIND,    ACCESS_DEVICE,    "/dev/full",    "/dev/full",       false, NULL},
    {NODE_BIND,    ACCESS_DEVICE,    "/dev/random",  "/dev/random",     false, NULL},
    {NODE_BIND,    ACCESS_DEVICE,    "/dev/urandom", "/dev/urandom",    false, NULL},
    {NODE_BIND,    ACCESS_DEVICE,    "/dev/tty",     "/dev/tty",        false, NULL},
    {NODE_DEVPTS,  ACCESS_DEVICE,    "/dev/pts",     NULL,              true,  NULL},
    {NODE_TMPFS,   ACCESS_WRITE,     "/dev/shm",     NULL,              true,  NULL},
    {NODE_SYMLINK, ACCESS_INHERITED, "/dev/ptmx",    "pts/ptmx",        false, NULL},
    {NODE_SYMLINK, ACCESS_INHERITED, "/dev/fd",      "/proc/self/fd",   false, NULL},
    {NODE_SYMLINK, ACCESS_INHERITED, "/dev/stdin",   "/proc/self/fd/0", false, NULL},
    {NODE_SYMLINK, ACCESS_INHERITED, "/dev/stdout",  "/proc/self/fd/1", false, NULL},
    {NODE_SYMLINK, ACCESS_INHERITED, "/dev/stderr",  "/proc/self/fd/2", false, NULL},
    {NODE_FOLDER,  ACCESS_READ,      "/etc",         NULL,              true,  NULL},
};

/* Each is taken from the host if the host has it. */
static const char *const host_libraries[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
    "/etc/ld.so.cache",                 /* libraries outside the default folders */
};

static const char *const host_tables[] = {
    "/etc/alternatives",                /* awk, java and the like */
    "/etc/services",                    /* ports by name */
    "/etc/localtime",                   /* kept as a link, from which ICU reads the zone's name */
    TRUST_STORE,                        /* trust stores follow; never a folder that holds keys */
    "/etc/ssl/cert.pem",
    "/etc/ca-certificates/extracted",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
};
/* clang-format on */

static void add(const struct planner *planner, struct node node)
{
    plan_add_node(planner->arena, planner->plan, node);
}

static void add_file(const struct planner *planner, const char *inside, const char *text)
{
    add(planner, (struct node){.kind = NODE_FILE, .inside = inside, .source = text});
}

bool plan_host_path(const struct planner *planner, const char *path)
{
    struct node node = {.kind = NODE_BIND, .inside = path};
    struct trusted_path found;
    char target[PATH_MAX] = "";
    bool is_link = readlink(path, target, sizeof target - 1) > 0;

    if (!is_link && errno == ENOENT)
        return true;
    if (is_link && (strncmp(target, "usr/", 4) == 0 || path_is_within(target, "/usr") ||
                    path_is_within(target, "../usr"))) {
        node.kind = NODE_SYMLINK;
        node.source = arena_format(planner->arena, "%s", target);
    } else if (trust_resolve(path, TRUST_ANYONE, &found, planner->problem)) {
        node.source = arena_format(planner->arena, "%s", found.path);
        node.is_folder = S_ISDIR(found.status.st_mode);
        node.access = path_is_within(path, "/etc") ? ACCESS_INHERITED : ACCESS_READ;
    } else {
        return planner->problem->error_number == ENOENT || planner->problem->error_number == EACCES;
    }
    add(planner, node);
    return true;
}

void plan_host_copy(const struct planner *planner, const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    struct problem ignored;
    struct text text;

    if (file < 0)
        return;
    if (text_read(planner->arena, file, path, &text, &ignored))
        add_file(planner, path, text.rest);
    close(file);
}

/* Debian's /usr/lib/jvm/java-17-openjdk-ARCH does not start without /etc/java-17-openjdk. Listing
 * /etc itself would take several times as long. */
static bool add_java_folders(const struct planner *planner)
{
    DIR *runtimes = opendir("/usr/lib/jvm");
    bool added = true;

    if (runtimes == NULL)
        return true;
    for (const struct dirent *entry; added && (entry = readdir(runtimes)) != NULL;) {
        const char *name = entry->d_name;

        if (strncmp(name, "java-", strlen("java-")) != 0)
            continue;

        const char *path =
            arena_format(planner->arena, "/etc/%.*s", (int)(strrchr(name, '-') - name), name);

        if (plan_find_node(planner->plan, path) == NULL)
            added = plan_host_path(planner, path);
    }
    closedir(runtimes);
    return added;
}

static bool add_host_paths(const struct planner *planner, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!plan_host_path(planner, paths[i]))
            return false;
    return true;
}

bool plan_host_libraries(const struct planner *planner)
{
    return add_host_paths(planner, host_libraries, COUNT(host_libraries));
}

static bool add_host_system(const struct planner *planner)
{
    if (!plan_host_libraries(planner))
        return false;
    plan_hide_in_system(planner);
    return add_host_paths(planner, host_tables, COUNT(host_tables)) && add_java_folders(planner) &&
           plan_tables(planner);
}

/* The firewall replaces its copy of the host's file when the resolvers change. The jail mounts the
 * copy's folder, and so sees each new one. False where the firewall has not been applied. */
static bool follow_resolver_copy(const struct planner *planner)
{
    struct trusted_path found;
    struct problem ignored;

    if (!trust_resolve(runtime_path(planner->arena, RUNTIME_RESOLVER_FILE), TRUST_ANYONE, &found,
                       &ignored))
        return false;
    add(planner, (struct node){.kind = NODE_BIND,
                               .inside = "/etc/" RUNTIME_RESOLVER_FOLDER,
                               .source = string_folder(planner->arena, found.path),
                               .is_folder = true});
    add(planner, (struct node){.kind = NODE_SYMLINK,
                               .inside = RESOLVER_FILE,
                               .source = RUNTIME_RESOLVER_FILE});
    return true;
}

bool plan_resolver(const struct planner *planner)
{
    /* A trial is outside the firewall, whose copy may be out of date. */
    if (planner->plan->shares_network && !planner->input->trusts_any_owner &&
        follow_resolver_copy(planner))
        return true;

    struct text text = {.rest = ""};
    int descriptor = planner->plan->shares_network ? open(RESOLVER_FILE, O_RDONLY | O_CLOEXEC) : -1;
    bool is_read = true;

    if (descriptor >= 0) {
        is_read = text_read(planner->arena, descriptor, RESOLVER_FILE, &text, planner->problem);
        close(descriptor);
    }
    add_file(planner, RESOLVER_FILE, text.rest);
    return is_read;
}

/* PostgreSQL's peer authentication needs the user's real name here. */
static void add_identity(const struct planner *planner)
{
    const struct account *account = &planner->plan->account;
    const char *home = planner->input->manifest->state ? "/state" : "/tmp";

    add_file(planner, "/etc/passwd",
             arena_format(planner->arena, "%s:x:%u:%u::%s:/usr/sbin/nologin\n", account->name,
                          account->uid, account->gid, home));
    add_file(planner, "/etc/group",
             arena_format(planner->arena, "%s:x:%u:\n", account->name, account->gid));
    add_file(planner, "/etc/hosts",
             arena_format(planner->arena,
                          "127.0.0.1 localhost " PLAN_HOST_NAME "\n::1 localhost ip6-localhost\n%s",
                          plan_reachable_hosts(planner)));
}

bool plan_system(const struct planner *planner)
{
    const struct manifest *manifest = planner->input->manifest;
    enum node_access root = manifest->rootfs == NULL ? ACCESS_LIST : ACCESS_READ;

    add(planner, (struct node){NODE_FOLDER, root, "/", NULL, true, NULL});
    for (size_t i = 0; i < COUNT(fixed_nodes); i++)
        add(planner, fixed_nodes[i]);
    if (manifest->state)
        add(planner, (struct node){NODE_STATE, ACCESS_WRITE, "/state", NULL, true, NULL});
    add_identity(planner);
    if (!plan_resolver(planner))
        return false;
    if (manifest->rootfs == NULL)
        return add_host_system(planner);

    /* An image keeps its own trust store. One that has none gets the host's. */
    const char *own_store = arena_format(planner->arena, "%s/etc/ssl", manifest->rootfs);

    return faccessat(AT_FDCWD, own_store, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0 ||
           plan_host_path(planner, TRUST_STORE);
}
