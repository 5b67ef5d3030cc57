/* Replaces the launcher for `switchboard try` and for install scripts, which run code that is not
 * installed and must need no root. It is not setuid: it runs the same builder, supervisor and
 * loader as the user who starts it, from any two policy files. */
#include "jail/builder/builder.h"
#include "launcher/launcher.h"
#include "lib/base/escape.h"
#include "lib/policy/text.h"
#include "lib/wire/status.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pwd.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#define USAGE "usage: trial PROFILE_FILE MANIFEST_FILE [--state=FOLDER] [--instance=I] [--verbose]"

static const char *value_of(const char *argument, const char *flag)
{
    return strncmp(argument, flag, strlen(flag)) == 0 ? argument + strlen(flag) : NULL;
}

static bool parse_arguments(int argc, char **argv, struct request *request, const char **state,
                            struct problem *problem)
{
    strlcpy(request->profile, "trial", sizeof request->profile);
    strlcpy(request->plugin, "trial", sizeof request->plugin);
    for (int i = 3; i < argc; i++) {
        const char *instance = value_of(argv[i], "--instance=");
        const char *folder = value_of(argv[i], "--state=");

        if (instance != NULL && name_is_valid_instance(instance))
            strlcpy(request->instance, instance, sizeof request->instance);
        else if (folder != NULL)
            *state = folder;
        else if (strcmp(argv[i], "--verbose") == 0)
            request->verbose = true;
        else
            return problem_set(problem, USAGE);
    }
    return argc >= 3 || problem_set(problem, USAGE);
}

static bool use_own_account(struct account *account, struct problem *problem)
{
    const struct passwd *user = getpwuid(geteuid());

    account->uid = geteuid();
    account->gid = getegid();
    strlcpy(account->name, user == NULL ? "mcp-trial" : user->pw_name, sizeof account->name);
    /* The kernel would treat the plugin as the owner of root's files. */
    return account->uid != 0 ||
           problem_set(problem, "a trial does not run as root; use another user");
}

/* The paths may be relative or name a descriptor, so they are read before the reset. */
static bool read_file(struct arena *arena, const char *path, struct text *text,
                      struct problem *problem)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return problem_set(problem, "cannot open %s: %m", path);
    return text_read(arena, file, path, text, problem);
}

static bool fill_slot(int *slot, const struct text *text, struct problem *problem)
{
    *slot = memfd_create("policy", MFD_CLOEXEC);
    return (*slot >= 0 &&
            write(*slot, text->rest, strlen(text->rest)) == (ssize_t)strlen(text->rest)) ||
           problem_set(problem, "cannot copy %s: %m", text->path);
}

static bool prepare(const char *profile_path, const char *manifest_path, struct handoff *handoff,
                    struct problem *problem)
{
    struct arena arena = {0};
    struct text profile = {.rest = ""};
    struct text manifest = {.rest = ""};

    if (!read_file(&arena, profile_path, &profile, problem) ||
        !read_file(&arena, manifest_path, &manifest, problem))
        return false;
    if (!inheritance_reset(handoff, problem) || !handoff_move_environment(handoff, problem))
        return false;
    return use_own_account(&handoff->account, problem) &&
           fill_slot(&handoff->slots[SLOT_PROFILE], &profile, problem) &&
           fill_slot(&handoff->slots[SLOT_MANIFEST], &manifest, problem);
}

/* The supervisor gets the folder itself. Without one, the jail's /state is in memory. */
static bool open_state(const char *folder, struct handoff *handoff, struct problem *problem)
{
    if (folder == NULL)
        return true;
    if (access(folder, R_OK | W_OK | X_OK) == 0)
        handoff->slots[SLOT_STATE] = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return handoff->slots[SLOT_STATE] >= 0 ||
           problem_set(problem, "%s cannot keep state in %s: %m; choose another folder",
                       handoff->account.name, folder);
}

/* The builder gets a mount, which takes the rights that the new namespaces give. */
static bool mount_state(const char *folder, struct handoff *handoff, struct problem *problem)
{
    if (folder == NULL)
        return true;
    handoff->slots[SLOT_STATE] =
        open_tree(AT_FDCWD, folder, AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return handoff->slots[SLOT_STATE] >= 0 ||
           problem_set(problem, "cannot mount the state folder %s: %m; choose another", folder);
}

static noreturn void become_builder(struct handoff *handoff, const char *state,
                                    struct problem *problem)
{
    if (namespaces_map_ids(&handoff->account, problem) && handoff_make_proc(handoff, problem) &&
        mount_state(state, handoff, problem))
        handoff_to_builder(handoff, problem);
    status_fail(problem);
}

static int refuse(const struct problem *problem)
{
    escape_write_line(STDERR_FILENO, "launcher: ", problem->text);
    return problem->exit_code;
}

int main(int argc, char **argv)
{
    struct handoff handoff;
    struct problem problem;
    const char *state = NULL;

    handoff_begin(&handoff);
    handoff.skips_audit = true;
    handoff.skips_firewall = true;
    handoff.trusts_any_owner = true;
    handoff.is_uninstalled = true;
    if (!parse_arguments(argc, argv, &handoff.subject.request, &state, &problem) ||
        !prepare(argv[1], argv[2], &handoff, &problem) || !open_state(state, &handoff, &problem))
        return refuse(&problem);
    if (!spawn_jail(&handoff, CLONE_NEWUSER | CLONE_NEWNS, -1, &problem))
        return refuse(&problem);
    if (handoff.jail_pid == 0)
        become_builder(&handoff, state, &problem);
    handoff_to_supervisor(&handoff, &problem);
    return refuse(&problem);
}
