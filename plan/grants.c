/* [read], [write] and [sockets]. */
#include "plan/parts.h"
#include "policy/path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *const credentials[] = {
    ".ssh",    ".gnupg",           ".aws",         ".azure",       ".config/gcloud", ".kube",
    ".docker", ".git-credentials", ".vault-token", ".terraform.d",
};

/* clang-format off */
static const struct {
    const char *inside;
    bool open_in_images; /* an image's programs start only after the filter is in force */
} reserved[] = {
    {"/usr", true}, {"/app", true},
    {"/bin", false}, {"/sbin", false}, {"/lib", false}, {"/lib32", false}, {"/lib64", false},
    {"/libx32", false}, {"/proc", false}, {"/dev", false}, {"/state", false},
    {"/etc/ld.so.preload", false}, {"/etc/ld.so.cache", false}, /* read before the filter is */
};
/* clang-format on */

static const struct {
    enum node_access access;
    int file_mode;
    int folder_mode;
    const char *verb;
    const char *acl;
} kinds[] = {
    [GRANT_READ] = {ACCESS_READ, R_OK, R_OK | X_OK, "read", "rX"},
    [GRANT_WRITE] = {ACCESS_WRITE, R_OK | W_OK, R_OK | W_OK | X_OK, "write", "rwX"},
    [GRANT_SOCKET] = {ACCESS_SOCKET, W_OK, X_OK, "use", "rwX"},
};

static bool may_hold_grants(const struct node *node)
{
    if (node->grant != NULL)
        return node->kind == NODE_BIND && node->access == ACCESS_READ && node->is_folder;
    /* A new tmpfs is still empty when its mount points are made. */
    return node->kind == NODE_FOLDER || node->kind == NODE_TMPFS;
}

/* An install script builds a plugin's folder at the path where it will run. */
static bool builds_own_folder(const struct planner *planner, const struct grant *grant)
{
    const struct manifest *manifest = planner->input->manifest;

    return planner->input->is_uninstalled && strcmp(grant->inside, "/app") == 0 &&
           manifest->command.count > 0 && manifest->directory == NULL;
}

static bool check_inside(const struct planner *planner, const struct grant *grant)
{
    bool is_image = planner->input->manifest->rootfs != NULL;
    const char *obstacle = NULL;

    for (size_t i = 0; i < planner->plan->node_count && obstacle == NULL; i++) {
        const struct node *node = &planner->plan->nodes[i];

        if (path_is_within(node->inside, grant->inside) ||
            (path_is_within(grant->inside, node->inside) && !may_hold_grants(node))) {
            if (node->grant != NULL)
                return ini_refuse(grant->entry, planner->problem,
                                  "%s overlaps %s of the grant '%s'; choose another place inside, "
                                  "with HOST:INSIDE",
                                  grant->inside, node->inside, node->grant->entry->key);
            obstacle = node->inside;
        }
    }
    if (obstacle == NULL && builds_own_folder(planner, grant))
        return true;
    for (size_t i = 0; i < COUNT(reserved) && obstacle == NULL; i++)
        if (path_is_within(reserved[i].inside, grant->inside) ||
            (path_is_within(grant->inside, reserved[i].inside) &&
             !(is_image && reserved[i].open_in_images)))
            obstacle = reserved[i].inside;
    return obstacle == NULL ||
           ini_refuse(grant->entry, planner->problem,
                      "%s would cover the jail's fixed %s; choose another place inside, with "
                      "HOST:INSIDE",
                      grant->inside, obstacle);
}

/* `blocked` is the first folder that the user cannot pass, or NULL. */
static bool refuse_access(const struct planner *planner, const struct grant *grant,
                          const char *blocked, const char *acl)
{
    struct arena *arena = planner->arena;
    const char *user = planner->plan->account.name;
    const char *first = "";

    if (blocked != NULL) {
        const char *host = grant->host;

        first = arena_format(arena, "setfacl -m u:%s:x %s", user, path_quote(arena, blocked));
        if (path_is_within(host, blocked) && strcmp(host, blocked) != 0)
            for (const char *slash = host + strlen(blocked); (slash = strchr(slash + 1, '/'));)
                first = arena_format(
                    arena, "%s %s", first,
                    path_quote(arena, arena_format(arena, "%.*s", (int)(slash - host), host)));
        first = arena_format(arena, "%s && ", first);
    }
    return ini_refuse(
        grant->entry, planner->problem, "%s cannot %s %s; run: %ssetfacl -R -m u:%s:%s %s", user,
        kinds[grant->kind].verb, grant->host, first, user, acl, path_quote(arena, grant->host));
}

static bool resolve(const struct planner *planner, const struct grant *grant,
                    struct trusted_path *found)
{
    struct problem walk;

    if (trust_resolve(grant->host,
                      planner->input->trusts_any_owner ? TRUST_ANYONE : TRUST_ROOT_LINKS, found,
                      &walk))
        return true;
    if (walk.error_number == EACCES) {
        *strrchr(found->path, '/') = '\0';
        return refuse_access(planner, grant, found->path, kinds[grant->kind].acl);
    }
    if (walk.error_number == ENOENT)
        return ini_refuse(grant->entry, planner->problem,
                          "%s does not exist; %s, or correct the path", grant->host,
                          grant->kind == GRANT_SOCKET ? "start its server" : "create it");
    return ini_refuse(grant->entry, planner->problem, "%s", walk.text);
}

static bool check_host(const struct planner *planner, const struct grant *grant,
                       const struct trusted_path *found)
{
    bool is_folder = S_ISDIR(found->status.st_mode);
    bool wants_socket = grant->kind == GRANT_SOCKET;
    const char *shown = plan_private_path_in(found->path);

    if (shown != NULL)
        return ini_refuse(grant->entry, planner->problem,
                          "%s would show %s to the plugin; grant a narrower path", grant->host,
                          shown);
    if (!is_folder &&
        (wants_socket ? !S_ISSOCK(found->status.st_mode) : !S_ISREG(found->status.st_mode)))
        return ini_refuse(
            grant->entry, planner->problem,
            "%s is neither a %s nor a folder; sockets go under [sockets], files under "
            "[read] or [write]",
            grant->host, wants_socket ? "socket" : "regular file");

    int mode = is_folder ? kinds[grant->kind].folder_mode : kinds[grant->kind].file_mode;

    if (faccessat(AT_FDCWD, found->path, mode, AT_EACCESS) == 0)
        return true;
    if (errno == EACCES)
        return refuse_access(planner, grant, NULL,
                             wants_socket && is_folder ? "X" : kinds[grant->kind].acl);
    return ini_refuse(grant->entry, planner->problem, "cannot %s %s: %m; check how it is mounted",
                      kinds[grant->kind].verb, grant->host);
}

/* 0 if the folder has the entry, else the error. A planted link cannot lead the search outside. */
static int look_for(int folder, const char *name)
{
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_BENEATH};
    int entry = (int)syscall(SYS_openat2, folder, name, &how, sizeof how);

    if (entry < 0)
        return errno;
    close(entry);
    return 0;
}

static bool hide(const struct planner *planner, const struct grant *grant, int folder,
                 const char *name)
{
    int error = look_for(folder, name);
    size_t top_length = strcspn(name, "/");

    if (error == ENOENT || error == ENOTDIR || error == EXDEV || error == ELOOP)
        return true;
    /* We cannot see into its parent, though a plugin that owns the parent could open it up. */
    if (error == EACCES)
        name = arena_format(planner->arena, "%.*s", (int)top_length, name);
    else if (error != 0)
        return ini_refuse(grant->entry, planner->problem, "cannot look for %s in %s: %s", name,
                          grant->host, strerror(error));
    /* A mount point cannot be renamed, but the folder above it can. */
    if (grant->kind == GRANT_WRITE && name[top_length] != '\0')
        return ini_refuse(grant->entry, planner->problem,
                          "%s holds %s, which a plugin could uncover by renaming its parent; grant "
                          "a narrower folder, or move this one to [read]",
                          grant->host, name);
    plan_add_node(planner->arena, planner->plan,
                  (struct node){.kind = NODE_MASK,
                                .grant = grant,
                                .inside = path_join(planner->arena, grant->inside, name)});
    return true;
}

static bool hide_credentials(const struct planner *planner, const struct grant *grant,
                             const char *source)
{
    int folder = open(source, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool hidden = true;

    if (folder < 0)
        return ini_refuse(grant->entry, planner->problem, "cannot open %s: %m", source);
    for (size_t i = 0; i < COUNT(credentials) && hidden; i++)
        hidden = hide(planner, grant, folder, credentials[i]);
    close(folder);
    return hidden;
}

/* A Landlock rule adds to those of the folders above, and cannot take from them. */
static void note_inherited_rights(const struct planner *planner, const struct node *node)
{
    bool is_in_tmp = path_is_within(node->inside, "/tmp") && node->access != ACCESS_WRITE;
    bool is_in_etc = path_is_within(node->inside, "/etc") && node->access == ACCESS_SOCKET;

    if (node->is_folder && (is_in_tmp || is_in_etc))
        list_append(planner->arena, &planner->plan->caveats,
                    arena_format(planner->arena,
                                 "%s has the Landlock rights of %s, so only its "
                                 "read-only mount restricts it; a place elsewhere has both",
                                 node->inside, is_in_tmp ? "/tmp" : "/etc"));
}

static bool add_grant(const struct planner *planner, const struct grant *grant)
{
    struct trusted_path found;

    if (!check_inside(planner, grant) || !resolve(planner, grant, &found) ||
        !check_host(planner, grant, &found))
        return false;

    struct node node = {
        .kind = NODE_BIND,
        .access = kinds[grant->kind].access,
        .inside = grant->inside,
        .source = arena_format(planner->arena, "%s", found.path),
        .is_folder = S_ISDIR(found.status.st_mode),
        .grant = grant,
    };

    plan_add_node(planner->arena, planner->plan, node);
    note_inherited_rights(planner, &node);
    return !node.is_folder || hide_credentials(planner, grant, node.source);
}

static int compare_places(const void *left, const void *right)
{
    const struct grant *first = *(const struct grant *const *)left;
    const struct grant *second = *(const struct grant *const *)right;
    int order = strcmp(first->inside, second->inside);

    return order != 0 ? order : (int)first->entry->line - (int)second->entry->line;
}

bool plan_grants(const struct planner *planner)
{
    const struct manifest *manifest = planner->input->manifest;
    const void **sorted = arena_allocate(planner->arena, manifest->grant_count * sizeof *sorted);

    /* A folder sorts before whatever lies below it. */
    for (size_t i = 0; i < manifest->grant_count; i++)
        sorted[i] = &manifest->grants[i];
    qsort(sorted, manifest->grant_count, sizeof *sorted, compare_places);
    for (size_t i = 0; i < manifest->grant_count; i++)
        if (!add_grant(planner, sorted[i]))
            return false;
    return true;
}
