#include "admin/store/secrets.h"

#include "admin/store/compose.h"
#include "admin/store/mounted.h"
#include "admin/store/pause.h"
#include "lib/os/file.h"
#include "lib/policy/catalog.h"
#include "lib/policy/paths.h"
#include "lib/policy/variables.h"

#include <string.h>

bool secrets_load(struct arena *arena, const char *plugin, struct list *secrets,
                  struct problem *problem)
{
    int descriptor;

    *secrets = (struct list){0};
    if (!catalog_open_secrets(arena, plugin, &descriptor, problem))
        return false;

    bool good = descriptor < 0 ||
                variables_read_secrets(arena, descriptor, catalog_secrets_path(arena, plugin),
                                       secrets, problem);

    file_close(descriptor);
    return good;
}

/* Pauses launches meanwhile, because one that had just found the file would then fail to open
 * it. */
static bool remove_file(const char *path, struct problem *problem)
{
    int pause;

    if (!pause_begin(&pause, problem))
        return false;

    bool good = file_remove(path, problem);

    pause_end(pause);
    return good;
}

bool secrets_save(struct arena *arena, const char *plugin, const struct list *secrets,
                  struct problem *problem)
{
    const char *path = catalog_secrets_path(arena, plugin);
    const char *text;

    if (!mounted_refuse(path, problem))
        return false;
    if (secrets->count == 0)
        return remove_file(path, problem);
    return compose_secrets(arena, secrets, &text, problem) &&
           file_make_folder(SECRETS_DIR, 0700, problem) && file_replace(path, text, 0600, problem);
}

const char *secrets_name(struct arena *arena, const char *variable)
{
    return arena_format(arena, "%.*s", (int)strcspn(variable, "="), variable);
}
