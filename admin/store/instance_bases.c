#include "admin/store/instance_bases.h"

#include "admin/store/ownership.h"
#include "admin/store/store.h"
#include "lib/base/strings.h"
#include "lib/os/file.h"
#include "lib/plan/instance_folder.h"
#include "lib/policy/name.h"
#include "lib/policy/trust.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A grant that a launch would refuse is left out. */
static void add_bases(struct arena *arena, const char *plugin, struct bases *bases)
{
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    struct manifest *manifest = arena_allocate(arena, sizeof *manifest);
    struct trusted_path found;
    struct problem ignored;

    if (!manifest_load(arena, plugin, manifest, &ignored))
        return;
    for (size_t index = 0; index < manifest->grant_count; index++) {
        struct base base = {manifest, &manifest->grants[index], -1};

        if (base.grant->per_instance &&
            trust_resolve(base.grant->host, TRUST_ROOT_LINKS, &found, &ignored))
            base.folder = (int)syscall(SYS_openat2, AT_FDCWD, found.path, &how, sizeof how);
        if (base.folder < 0)
            continue;
        bases->items = arena_make_room(arena, bases->items, bases->count, sizeof base);
        bases->items[bases->count++] = base;
    }
}

bool instance_bases_open(struct arena *arena, struct bases *bases, struct problem *problem)
{
    struct list plugins;

    if (!store_names(arena, &plugins, problem))
        return false;
    for (size_t index = 0; index < plugins.count; index++)
        add_bases(arena, plugins.items[index], bases);
    return true;
}

static bool replace_claim(struct arena *arena, int folder, const char *instance, const char *caller)
{
    const char *claim = instance_folder_claim_name(arena, instance);
    const char *fresh = arena_format(arena, "%s.%08x", claim, arc4random());
    int file = openat(folder, fresh, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool good = file >= 0 && fchmod(file, 0644) == 0 &&
                dprintf(file, "%s", instance_folder_claim_line(arena, caller)) > 0 &&
                fsync(file) == 0 && renameat(folder, fresh, folder, claim) == 0;

    file_close(file);
    return good;
}

/* A folder is the account's by its claim, or as INSTANCE@NAME. */
static bool close_folder(struct arena *arena, int folder, const char *entry, const char *name)
{
    if (string_ends_with(entry, arena_format(arena, "%c%s", INSTANCE_FOLDER_MARK, name)))
        return renameat2(folder, entry, folder,
                         arena_format(arena, "%s" OWNERSHIP_DELETED "-%08x", entry, arc4random()),
                         RENAME_NOREPLACE) == 0;
    return !name_is_valid_instance(entry) ||
           instance_folder_read_claim(arena, folder, entry, name) != CLAIM_OWN ||
           replace_claim(arena, folder, entry, arena_format(arena, "%s" OWNERSHIP_DELETED, name));
}

bool instance_bases_close_account(struct arena *arena, const char *name, struct problem *problem)
{
    struct bases bases = {0};
    bool good = instance_bases_open(arena, &bases, problem);

    for (size_t base = 0; base < bases.count; base++) {
        const char *path = bases.items[base].grant->host;
        struct list entries = {0};

        good = good && file_list_folder(arena, path, &entries, problem);
        for (size_t index = 0; good && index < entries.count; index++)
            good = close_folder(arena, bases.items[base].folder, entries.items[index], name) ||
                   problem_set(problem, "cannot keep %s/%s from the next account called %s: %m",
                               path, entries.items[index], name);
        close(bases.items[base].folder);
    }
    return good;
}
