/* pool-check PROFILE PLUGIN: tells libchatshim whether a plugin may be pooled, and which files its
 * jails are made from. A program of its own keeps the policy reader out of the chat server.
 *
 * It prints strings that each end with NUL: the objection, which is empty if there is none, the
 * paths, and an empty one. It has no privilege. */
#include "policy/catalog.h"
#include "policy/manifest.h"
#include "policy/name.h"
#include "policy/paths.h"

#include <stdio.h>
#include <string.h>

#define APP_PREFIX "/app/"

static bool is_locale(const char *variable)
{
    return strcmp(variable, "LANG") == 0 || strcmp(variable, "LANGUAGE") == 0 ||
           strcmp(variable, "TZ") == 0 || strncmp(variable, "LC_", strlen("LC_")) == 0;
}

static bool is_the_same_for_all_users(const struct manifest *manifest, struct problem *problem)
{
    if (manifest->state)
        return problem_set(problem,
                           "%s keeps state, so it cannot be pooled; start it with each "
                           "user's instance",
                           manifest->name);
    for (size_t index = 0; index < manifest->pass_env.count; index++)
        if (!is_locale(manifest->pass_env.items[index]))
            return problem_set(problem,
                               "%s takes %s from its caller, so it cannot be pooled; "
                               "start it with each user's environment",
                               manifest->name, manifest->pass_env.items[index]);
    return true;
}

static void put(const char *text)
{
    if (text)
        fwrite(text, 1, strlen(text) + 1, stdout);
}

static void put_code_paths(struct arena *arena, const struct manifest *manifest)
{
    const char *folder = manifest->directory
                             ? manifest->directory
                             : arena_format(arena, PLUGINS_DIR "/%s", manifest->name);
    put(arena_format(arena, PLUGINS_DIR "/%s.so", manifest->name));
    put(folder);
    put(arena_format(arena, "%s/plugin.so", folder));
    put(manifest->library);
    put(manifest->rootfs);
    for (size_t index = 0; index < manifest->command.count; index++) {
        const char *word = manifest->command.items[index];
        if (strncmp(word, APP_PREFIX, strlen(APP_PREFIX)) == 0)
            put(arena_format(arena, "%s/%s", folder, word + strlen(APP_PREFIX)));
        else if (index == 0 && word[0] == '/' && !manifest->rootfs)
            put(word);
    }
}

int main(int argc, char **argv)
{
    struct arena arena = {0};
    struct manifest manifest;
    struct problem problem;
    if (argc != 3 || !name_is_valid(argv[1]) || !name_is_valid(argv[2])) {
        put("a profile's or plugin's name is 1 to 64 of a-z 0-9 _ -");
        put("");
        return 0;
    }
    bool read = manifest_load(&arena, argv[2], &manifest, &problem);
    put(read && is_the_same_for_all_users(&manifest, &problem) ? "" : problem.text);
    put(catalog_profile_path(&arena, argv[1]));
    put(catalog_manifest_path(&arena, argv[2]));
    /* Only root can see the file. Others see the folder change when a file in it is replaced. */
    put(catalog_secrets_path(&arena, argv[2]));
    put(SECRETS_DIR);
    put("/etc/group");
    put(LAUNCHER_PATH);
    if (read)
        put_code_paths(&arena, &manifest);
    put("");
    arena_free(&arena);
    return 0;
}
