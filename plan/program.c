/* The plugin's own files: a library, a folder or an image. */
#include "plan/parts.h"
#include "policy/path.h"
#include "policy/paths.h"
#include "policy/values.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool exists(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 || errno != ENOENT;
}

static enum trust trust_of(const struct planner *planner)
{
    return planner->input->is_trial ? TRUST_ANYONE : TRUST_ROOT_ONLY;
}

/* Replaces the path by one that is free of symlinks. */
static bool resolve(const struct planner *planner, const char **path, bool is_folder)
{
    struct problem *problem = planner->problem;
    const char *user = planner->plan->account.name;
    struct trusted_path found;

    if (!trust_resolve(*path, trust_of(planner), &found, problem)) {
        if (problem->error_number == EACCES)
            return problem_set(problem,
                               "%s cannot reach %s; run 'chmod a+x' on the folders above it", user,
                               found.path);
        if (problem->error_number == ENOENT) {
            problem_set(problem,
                        "no such plugin '%s': %s does not exist; 'switchboard plugin list' "
                        "shows the installed ones",
                        planner->input->manifest->name, *path);
            problem->exit_code = EXIT_NO_SUCH_PLUGIN;
        }
        return false;
    }
    if (is_folder ? !S_ISDIR(found.status.st_mode) : !S_ISREG(found.status.st_mode)) {
        problem_set(problem, "%s is not a %s; correct the path", *path,
                    is_folder ? "folder" : "library file");
        problem->exit_code = EXIT_CANNOT_LOAD;
        return false;
    }
    if (is_folder && plan_private_path_in(found.path) != NULL)
        return problem_set(problem, "%s would show %s to the plugin; name a narrower folder", *path,
                           plan_private_path_in(found.path));
    if (faccessat(AT_FDCWD, found.path, is_folder ? R_OK | X_OK : R_OK, AT_EACCESS) != 0)
        return problem_set(problem, "%s cannot read %s; run: chmod -R a+rX %s", user, found.path,
                           path_quote(planner->arena, found.path));
    *path = arena_format(planner->arena, "%s", found.path);
    return true;
}

static bool add_library(const struct planner *planner, const char *library)
{
    if (!resolve(planner, &library, false))
        return false;
    plan_add_node(planner->arena, planner->plan,
                  (struct node){NODE_FOLDER, ACCESS_READ, "/app", NULL, true, NULL});
    plan_add_node(planner->arena, planner->plan,
                  (struct node){.kind = NODE_BIND, .inside = JAIL_LIBRARY, .source = library});
    return true;
}

/* Where a path of the jail lies on the host, or NULL if it is in no bind of ours. */
static const char *on_host(const struct planner *planner, const char *inside)
{
    const struct plan *plan = planner->plan;
    const char *rootfs = planner->input->manifest->rootfs;

    for (size_t i = plan->node_count; i-- > 0;) {
        const struct node *node = &plan->nodes[i];

        if (!path_is_within(inside, node->inside) || node->grant != NULL)
            continue;
        if (node->kind == NODE_BIND && node->access != ACCESS_DEVICE)
            return arena_format(planner->arena, "%s%s", node->source,
                                inside + strlen(node->inside));
        if (node->kind == NODE_SYMLINK && rootfs == NULL && !path_is_within(inside, "/dev"))
            return inside;
    }
    return NULL;
}

/* Walking a whole tree at each launch would be slow, so `switchboard check` does that. Here the
 * program, and the arguments that name files in /app, are held to the rule for plugins. */
static bool check_command(const struct planner *planner)
{
    const struct list *command = &planner->plan->command;
    struct trusted_path found;

    for (size_t i = 0; i < command->count; i++) {
        const char *typed = command->items[i];
        const char *word =
            *typed == '/' ? typed : path_join(planner->arena, planner->plan->workdir, typed);
        const char *host = i == 0 || path_is_within(word, "/app") ? on_host(planner, word) : NULL;

        if (host != NULL && !trust_resolve(host, trust_of(planner), &found, planner->problem) &&
            planner->problem->error_number == EPERM)
            return false;
    }
    return true;
}

/* A command in one pair of quotes is a program with a blank in its path, if there is one such.
 * Otherwise the quotes are around the whole value, as they may be around any other. */
static bool plan_command(const struct planner *planner)
{
    const struct manifest *manifest = planner->input->manifest;
    struct list *command = &planner->plan->command;

    *command = manifest->command;
    if (command->count == 1 && strpbrk(command->items[0], " \t") != NULL) {
        const char *host = on_host(planner, command->items[0]);

        if ((host == NULL || faccessat(AT_FDCWD, host, F_OK, AT_EACCESS) != 0) &&
            !values_read_words(planner->arena, ini_find(&manifest->ini, "plugin", "command"),
                               command->items[0], command, planner->problem))
            return false;
    }
    return check_command(planner);
}

/* What the manifest leaves unsaid is NAME.so, or else the folder NAME. */
static void find_defaults(const struct planner *planner, const char **library,
                          const char **directory)
{
    const struct manifest *manifest = planner->input->manifest;
    const char *folder = path_join(planner->arena, PLUGINS_DIR, manifest->name);
    const char *file = arena_format(planner->arena, "%s.so", folder);
    bool is_library = manifest->command.count == 0;

    if (*library != NULL || manifest->rootfs != NULL)
        return;
    if (is_library && *directory != NULL &&
        exists(path_join(planner->arena, *directory, "plugin.so")))
        return;
    if (is_library && (*directory != NULL || exists(file) || !exists(folder)))
        *library = file;
    else if (*directory == NULL && !planner->input->is_trial && exists(folder))
        *directory = folder;
}

bool plan_program(const struct planner *planner)
{
    const struct manifest *manifest = planner->input->manifest;
    const char *library = manifest->library;
    const char *directory = manifest->directory;
    const char *rootfs = manifest->rootfs;

    find_defaults(planner, &library, &directory);
    if (library != NULL && !add_library(planner, library))
        return false;
    if (directory != NULL &&
        !(resolve(planner, &directory, true) && plan_tree(planner, directory, "/app", ACCESS_READ)))
        return false;
    if (rootfs != NULL &&
        !(resolve(planner, &rootfs, true) && plan_tree(planner, rootfs, "/", ACCESS_READ)))
        return false;
    if (manifest->command.count > 0)
        return plan_command(planner);
    if (library != NULL)
        return true;

    const char *inner = path_join(planner->arena, directory, "plugin.so");

    return resolve(planner, &inner, false);
}
