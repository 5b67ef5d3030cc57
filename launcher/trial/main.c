/* The launcher's stand-in for `switchboard try` and for install scripts. It is not setuid: it runs
 * the same builder, supervisor and loader as the user who starts it, from any two policy files. */
#include "base/escape.h"
#include "launcher/builder/namespaces.h"
#include "launcher/inheritance.h"
#include "launcher/spawn.h"
#include "policy/text.h"
#include "wire/status.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pwd.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool take_arguments(int argc, char **argv, struct request *request, struct problem *problem)
{
    request->verbose = argc == 4 && strcmp(argv[3], "--verbose") == 0;
    strlcpy(request->profile, "trial", sizeof request->profile);
    strlcpy(request->plugin, "trial", sizeof request->plugin);
    return argc == 3 || request->verbose ||
           problem_set(problem, "usage: trial PROFILE_FILE MANIFEST_FILE [--verbose]");
}

static bool take_account(struct account *account, struct problem *problem)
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

int main(int argc, char **argv)
{
    struct arena arena = {0};
    struct handoff handoff;
    struct problem problem;
    struct text profile = {.rest = ""};
    struct text manifest = {.rest = ""};

    handoff_begin(&handoff);
    handoff.is_trial = true;
    if (take_arguments(argc, argv, &handoff.subject.request, &problem) &&
        read_file(&arena, argv[1], &profile, &problem) &&
        read_file(&arena, argv[2], &manifest, &problem) && inheritance_reset(&problem) &&
        handoff_take_environment(&handoff, &problem) && take_account(&handoff.account, &problem) &&
        fill_slot(&handoff.slots[SLOT_PROFILE], &profile, &problem) &&
        fill_slot(&handoff.slots[SLOT_MANIFEST], &manifest, &problem) &&
        spawn_jail(&handoff, CLONE_NEWUSER | CLONE_NEWNS, -1, &problem)) {
        if (handoff.jail_pid == 0) {
            if (namespaces_map_ids(&handoff.account, &problem) &&
                handoff_make_proc(&handoff, &problem))
                handoff_to_builder(&handoff, &problem);
            status_fail(&problem);
        }
        handoff_to_supervisor(&handoff, &problem);
    }
    escape_write_line(STDERR_FILENO, "launcher: ", problem.text);
    return problem.exit_code;
}
