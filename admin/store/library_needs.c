#include "admin/store/library_needs.h"

#include "admin/parser/library.h"
#include "admin/store/library_check.h"
#include "lib/base/strings.h"
#include "lib/os/file.h"
#include "lib/os/process.h"
#include "lib/policy/path.h"

#include <fcntl.h>
#include <string.h>

enum {
    MAX_LIBRARIES = 1024
};

static const char *const system_folders[] = {"/usr", "/lib", "/lib32", "/lib64", "/libx32"};

/* A library that has been found, and whose own needs are still to be looked for. */
struct found {
    const char *name;
    const char *inside;
    struct library links;
    struct list inherited; /* the DT_RPATH folders of the libraries that led to this one */
};

struct search {
    struct arena *arena;
    const char *folder;
    const struct manifest *manifest;
    struct list cached; /* the paths in the host's ld.so.cache, which the jail gets */
    struct found *found;
    size_t count;
};

static bool is_of_system(const char *path)
{
    for (size_t index = 0; index < COUNT(system_folders); index++)
        if (path_is_within(path, system_folders[index]))
            return true;
    return false;
}

/* Where a path of the jail lies on the host, or NULL if the jail has nothing there. */
static const char *on_host(const struct search *search, const char *inside)
{
    const struct manifest *manifest = search->manifest;

    if (path_is_within(inside, "/app") && search->folder != NULL)
        return arena_format(search->arena, "%s%s", search->folder, inside + strlen("/app"));
    for (size_t index = 0; index < manifest->grant_count; index++) {
        const struct grant *grant = &manifest->grants[index];

        if (path_is_within(inside, grant->inside))
            return arena_format(search->arena, "%s%s", grant->host, inside + strlen(grant->inside));
    }
    return is_of_system(inside) ? inside : NULL;
}

/* Each of ldconfig's lines ends in "=> PATH". */
static bool read_cache(struct search *search, struct problem *problem)
{
    const struct process process = {.argv = STRINGS("/sbin/ldconfig", "-p"),
                                    .environment = process_system_environment,
                                    .output = PROCESS_CAPTURE_ALL,
                                    .errors = PROCESS_CAPTURE};
    struct process_result result;

    if (!process_check(search->arena, &process, &result, problem))
        return false;

    struct list lines = string_split(search->arena, result.output, "\n");

    for (size_t index = 0; index < lines.count; index++) {
        const char *arrow = strstr(lines.items[index], "=> ");

        if (arrow != NULL)
            list_append(search->arena, &search->cached, arrow + strlen("=> "));
    }
    return true;
}

static struct list run_path(struct arena *arena, const struct found *library)
{
    static const char *const origins[] = {"$ORIGIN", "${ORIGIN}"};
    struct list folders = {0};

    for (size_t index = 0; index < library->links.run_path.count; index++) {
        const char *folder = library->links.run_path.items[index];

        for (size_t form = 0; form < COUNT(origins); form++)
            if (string_starts_with(folder, origins[form]))
                folder = arena_format(arena, "%s%s", string_folder(arena, library->inside),
                                      folder + strlen(origins[form]));
        list_append(arena, &folders, folder);
    }
    if (!library->links.has_runpath_entry)
        strings_append_all(arena, &folders, &library->inherited, 0);
    return folders;
}

/* The jail's paths that the C library would try for the name, in its order. */
static struct list candidates(const struct search *search, const struct list *folders,
                              const char *name)
{
    struct arena *arena = search->arena;
    const char *workdir = search->manifest->workdir != NULL ? search->manifest->workdir : "/";
    struct list paths = {0};

    if (strchr(name, '/') != NULL)
        return WORDS(arena, name[0] == '/' ? name : path_join(arena, workdir, name));
    for (size_t index = 0; index < folders->count; index++)
        list_append(arena, &paths, path_join(arena, folders->items[index], name));
    for (size_t index = 0; index < search->cached.count; index++) {
        const char *cached = search->cached.items[index];

        if (strcmp(basename(cached), name) == 0)
            list_append(arena, &paths, cached);
        /* The dynamic linker also searches the C library's folder, for files that are not in the
         * cache yet. */
        if (strcmp(basename(cached), "libc.so.6") == 0)
            list_append(arena, &paths, path_join(arena, string_folder(arena, cached), name));
    }
    list_append(arena, &paths, path_join(arena, "/usr/lib", name));
    return paths;
}

static void remember(struct search *search, struct found library)
{
    search->found = arena_make_room(search->arena, search->found, search->count, sizeof library);
    search->found[search->count++] = library;
}

/* Leaves LIBRARY_NOT_ELF for a file that cannot be opened. Fails only if the parser does. */
static bool inspect_path(struct arena *arena, const char *path, struct library *library,
                         struct problem *problem)
{
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool good = library_inspect(arena, descriptor, library, problem);

    file_close(descriptor);
    return good;
}

static bool find_needed(struct search *search, const struct found *user, const char *name,
                        struct problem *problem)
{
    struct list folders = run_path(search->arena, user);
    struct list paths = candidates(search, &folders, name);
    struct found library = {.name = name,
                            .inherited = user->links.has_runpath_entry ? user->inherited : folders};

    for (size_t index = 0; index < search->count; index++)
        if (strcmp(search->found[index].name, name) == 0)
            return true;
    for (size_t index = 0; index < paths.count; index++) {
        const char *host = on_host(search, paths.items[index]);

        library.inside = paths.items[index];
        if (host == NULL)
            continue;
        if (!inspect_path(search->arena, host, &library.links, problem))
            return false;
        if (library.links.fault >= LIBRARY_CUT_SHORT) {
            remember(search, library);
            return true;
        }
    }
    return problem_set(problem,
                       "%s needs %s, which its jail would lack; install that under /usr "
                       "and run ldconfig, or add a folder that holds it beside plugin.so, "
                       "linked with -Wl,-rpath,'$ORIGIN'",
                       user->name, name);
}

bool library_needs_check(struct arena *arena, const char *library, const char *folder,
                         const struct manifest *manifest, struct problem *problem)
{
    struct search search = {.arena = arena, .folder = folder, .manifest = manifest};
    struct found plugin = {.name = library, .inside = "/app/plugin.so"};

    if (!inspect_path(arena, library, &plugin.links, problem))
        return false;
    if (plugin.links.fault < LIBRARY_CUT_SHORT)
        return library_check(library, problem);
    if (!read_cache(&search, problem))
        return false;
    remember(&search, plugin);
    for (size_t next = 0; next < search.count && next < MAX_LIBRARIES; next++) {
        struct found user = search.found[next];

        for (size_t index = 0; index < user.links.needed.count; index++)
            if (!find_needed(&search, &user, user.links.needed.items[index], problem))
                return false;
    }
    return true;
}
