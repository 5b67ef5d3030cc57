#include "admin/author/trial_files.h"

#include "admin/store/compose.h"
#include "os/file.h"
#include "os/tree.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The user who stands in for root may be unable to reach root's own file. */
static const char *copy_library(struct arena *arena, int source, struct trial_files *files,
                                struct problem *problem)
{
    files->folder = mkdtemp(arena_format(arena, "/tmp/mcp-try-XXXXXX"));
    if (!files->folder || chmod(files->folder, 0711) != 0) {
        problem_set(problem, "cannot make a folder in /tmp: %m; make room there");
        return NULL;
    }
    const char *copy = arena_format(arena, "%s/plugin.so", files->folder);
    return file_replace_with_copy(copy, source, 0644, problem) ? copy : NULL;
}

/* The path for the manifest, or NULL. */
static const char *provide_library(struct arena *arena, const char *library,
                                   struct trial_files *files, struct problem *problem)
{
    char *path = arena_allocate(arena, PATH_MAX);
    int source = realpath(library, path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (source < 0) {
        problem_set(problem, "cannot read %s: %m; build the plugin, and give its path", library);
        problem->exit_code = EXIT_NO_SUCH_PLUGIN;
        return NULL;
    }
    const char *provided = NULL;
    struct stat status;
    if (fstat(source, &status) != 0 || !S_ISREG(status.st_mode))
        problem_set(problem, "%s is not a file; give the plugin's .so", library);
    else
        provided = geteuid() == 0 ? copy_library(arena, source, files, problem) : path;
    close(source);
    return provided;
}

static bool finish(struct composer *composer, int *descriptor)
{
    const char *text;
    if (!compose_finish(composer, &text))
        return false;
    *descriptor = file_in_memory(text);
    return *descriptor >= 0 ||
           problem_set(composer->problem, "cannot make a file in memory: %m; close some files");
}

/* Values travel in the environment, where no quoting can change them. Those that the dynamic linker
 * reads go in the file instead, or they would also act on `trial`, outside the jail. */
static void compose_variables(struct composer *manifest, const struct list *variables,
                              struct list *passed)
{
    struct arena *arena = manifest->arena;
    struct list names = {0};
    struct list for_linker = {0};
    for (size_t i = 0; i < variables->count; i++) {
        const char *variable = variables->items[i];
        if (strncmp(variable, "LD_", strlen("LD_")) == 0) {
            list_append(arena, &for_linker, variable);
            continue;
        }
        list_append(arena, passed, variable);
        list_append(arena, &names,
                    arena_format(arena, "%.*s", (int)strcspn(variable, "="), variable));
    }
    compose_list(manifest, "plugin", "pass_env", &names);
    compose_pairs(manifest, "env", &for_linker);
}

bool trial_files_make(struct arena *arena, const struct trial *trial, const char *user,
                      struct trial_files *files, struct problem *problem)
{
    *files = (struct trial_files){.profile = -1, .manifest = -1};
    const char *library = provide_library(arena, trial->library, files, problem);
    if (!library)
        return false;
    struct composer profile = {.arena = arena, .problem = problem};
    struct composer manifest = profile;
    compose_entry(&profile, "profile", "user", user);
    compose_entry(&profile, "profile", "network", trial->uses_network ? "external" : "none");
    compose_entry(&manifest, "plugin", "profiles", "trial");
    compose_entry(&manifest, "plugin", "library", library);
    compose_variables(&manifest, &trial->variables, &files->passed);
    return finish(&profile, &files->profile) && finish(&manifest, &files->manifest);
}

void trial_files_remove(const struct trial_files *files)
{
    struct problem ignored;
    file_close(files->profile);
    file_close(files->manifest);
    if (files->folder)
        tree_remove(files->folder, &ignored);
}
