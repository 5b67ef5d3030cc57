/* switchboard plugin update */
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "admin/cli/output.h"
#include "admin/commands/plugin_flags.h"
#include "admin/sources/sources.h"

static int run_update(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct update_request update = {0};
    const struct flag flags[] = {
        {"to", .value = &update.version},
        {"npm", .value = &update.sources[SOURCE_NPM]},
        {"python", .value = &update.sources[SOURCE_PYTHON]},
        {"image", .value = &update.sources[SOURCE_IMAGE]},
        {"run-scripts", .given = &update.run_scripts},
        SOURCE_FLAGS(&update.flags),
        {0},
    };
    struct list operands = {0};
    struct release old;
    struct release new;

    if (!options_parse(&arena, argc, argv, &(struct options){flags, 1, 1, NULL}, &operands)) {
        arena_free(&arena);
        return COMMAND_MISUSED;
    }
    update.name = operands.items[0];

    bool good = sources_update(&arena, &update, &old, &new, &problem);

    if (good)
        output_line("Updated %s: %s@%s (was %s)", update.name, new.package, new.version,
                    old.version);
    return output_finish(&arena, good, &problem);
}

COMMAND(run_update, "plugin update",
        "NAME [--to=VERSION | --npm=PACKAGE | --python=PACKAGE | --image=IMAGE] [--entry=PROGRAM] "
        "[--runtime=PATH] [--with=PACKAGE]... [--online-scripts] [--ignore-scripts | "
        "--run-scripts] [--script-env=K=V]...",
        "Move a published server to another version, keeping its manifest, secrets and state.");
