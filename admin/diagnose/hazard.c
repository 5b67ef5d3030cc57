/* Finds grants that would let a plugin escape its jail, such as Docker's socket. */
#include "admin/diagnose/preview.h"

#include "lib/policy/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A granted folder may be a whole home, so the search for sockets in unusual places is bounded. */
enum {
    SEARCH_DEPTH = 4,
    SEARCH_ENTRIES = 50000,
};

static const struct service {
    const char *name;
    const char *usual;  /* where its socket is by default */
    const char *ending; /* how that socket's path ends, wherever it is */
} services[] = {
    {"Docker", "/run/docker.sock", "/docker.sock"},
    {"containerd", "/run/containerd/containerd.sock", "/containerd.sock"},
    {"Podman", "/run/podman/podman.sock", "/podman.sock"},
    {"CRI-O", "/run/crio/crio.sock", "/crio.sock"},
    {"BuildKit", "/run/buildkit/buildkitd.sock", "/buildkitd.sock"},
    {"systemd", "/run/systemd/private", "/systemd/private"},
    {"D-Bus", "/run/dbus/system_bus_socket", "/system_bus_socket"},
    {"a user's D-Bus", NULL, "/bus"},
    {"libvirt", "/run/libvirt/libvirt-sock", "/libvirt-sock"},
    {"LXD", "/var/lib/lxd/unix.socket", "/lxd/unix.socket"},
    {"Incus", "/var/lib/incus/unix.socket", "/incus/unix.socket"},
    {"snapd", "/run/snapd.socket", "/snapd.socket"},
};

struct search {
    struct arena *arena;
    const struct grant *grant;
    struct list *warnings;
    unsigned entries_left;
};

static void warn(struct search *search, const struct service *service, const char *path)
{
    const struct ini_entry *entry = search->grant->entry;
    const char *warning =
        arena_format(search->arena,
                     "%s:%u: %s: this grant reaches %s, the socket of %s, which amounts to root: "
                     "whoever may use it can leave the jail; grant something narrower",
                     entry->path, entry->line, entry->key, path, service->name);

    if (!list_contains(search->warnings, warning))
        list_append(search->arena, search->warnings, warning);
}

static bool ends_with(const char *text, const char *ending)
{
    return strlen(text) >= strlen(ending) &&
           strcmp(text + strlen(text) - strlen(ending), ending) == 0;
}

/* A hard link or a bind mount can give a socket another name. */
static bool is_same_file(const char *left, const char *right)
{
    struct stat first;
    struct stat second;

    return left != NULL && stat(left, &first) == 0 && stat(right, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static void examine_socket(struct search *search, const char *path)
{
    for (size_t index = 0; index < COUNT(services); index++)
        if (ends_with(path, services[index].ending) || is_same_file(services[index].usual, path))
            warn(search, &services[index], path);
}

static unsigned char type_of(DIR *folder, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN ||
        fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return entry->d_type;
    return (unsigned char)IFTODT(status.st_mode);
}

/* The search is breadth-first, so that its limit cuts off the deepest folders. */
static void search_level(struct search *search, const struct list *folders, struct list *below)
{
    for (size_t index = 0; index < folders->count; index++) {
        DIR *folder = opendir(folders->items[index]);
        const struct dirent *entry;

        if (folder == NULL)
            continue;
        for (; search->entries_left > 0 && (entry = readdir(folder)) != NULL;
             search->entries_left--) {
            unsigned char type = type_of(folder, entry);

            if (type == DT_SOCK)
                examine_socket(search,
                               path_join(search->arena, folders->items[index], entry->d_name));
            if (type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
                strcmp(entry->d_name, "..") != 0)
                list_append(search->arena, below,
                            path_join(search->arena, folders->items[index], entry->d_name));
        }
        closedir(folder);
    }
}

/* The path need not exist: the service may be stopped just now. */
static const char *resolve(struct arena *arena, const char *path)
{
    char real[PATH_MAX];

    if (realpath(path, real) != NULL)
        return arena_format(arena, "%s", real);
    return path_is_within(path, "/var/run") ? path + strlen("/var") : path;
}

static void examine_grant(struct search *search)
{
    const char *path = resolve(search->arena, search->grant->host);
    struct list folders = {0};
    struct stat status;

    for (size_t index = 0; index < COUNT(services); index++)
        if (services[index].usual != NULL && path_is_within(services[index].usual, path))
            warn(search, &services[index], services[index].usual);
    if (stat(path, &status) == 0 ? S_ISSOCK(status.st_mode) : search->grant->kind == GRANT_SOCKET)
        examine_socket(search, path);
    if (search->grant->kind == GRANT_WRITE && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        list_append(search->arena, search->warnings,
                    arena_format(search->arena,
                                 "%s is granted alone, so a server that saves it by renaming a "
                                 "temporary file will fail; grant its folder instead",
                                 search->grant->host));
    list_append(search->arena, &folders, path);
    for (int depth = 0; depth < SEARCH_DEPTH; depth++) {
        struct list below = {0};

        search_level(search, &folders, &below);
        folders = below;
    }
}

/* Every kind of grant counts, since a read-only mount does not stop a connection. */
void hazard_find(struct arena *arena, const struct manifest *manifest, struct list *warnings)
{
    for (size_t index = 0; index < manifest->grant_count; index++)
        examine_grant(&(struct search){arena, &manifest->grants[index], warnings, SEARCH_ENTRIES});
}
