/* switchboard state mark */
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "admin/cli/output.h"
#include "admin/store/generations.h"
#include "admin/store/lock.h"
#include "admin/store/ownership.h"

static int run_mark(int argc, char **argv)
{
    struct arena arena = {0};
    struct problem problem;
    struct list operands;
    const char *deleted = NULL;
    const struct flag flags[] = {{"deleted-user", .value = &deleted}, {0}};

    if (!options_parse(&arena, argc, argv, &(struct options){.flags = flags}, &operands))
        return COMMAND_MISUSED;

    /* userdel runs the first form, and must not wait for the lock. */
    bool good = deleted != NULL ? lock_check_root(&problem) &&
                                      ownership_close_account(&arena, deleted, &problem)
                                : lock_take(&problem) && ownership_update(&arena, &problem) &&
                                      generations_update(&arena, &problem);

    return output_finish(&arena, good, &problem);
}

COMMAND(run_mark, "state mark", "[--deleted-user=NAME]",
        "Note who owns each state folder, after a plugin or client was deleted by hand.");
