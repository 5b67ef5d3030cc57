/* switchboard check */
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "admin/diagnose/examine.h"

static int run_check(int argc, char **argv)
{
    struct arena arena = {0};
    struct findings findings = {.arena = &arena};
    struct list operands;
    bool as_json;

    if (!options_parse_json(&arena, argc, argv, 0, &operands, &as_json))
        return COMMAND_MISUSED;
    review_policy(&findings);

    int code = findings_print(&findings, as_json);

    arena_free(&arena);
    return code;
}

COMMAND(run_check, "check", "[--json]",
        "Validate every profile, manifest, secrets file and plugin folder.");
