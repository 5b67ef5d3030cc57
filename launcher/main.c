/* The setuid program. A caller is unprivileged, but a jail must run as another user, with files
 * that only root can open. So this program checks who is calling, opens those files, makes the
 * cgroup, forks, and gives root up in both processes. Everything else is done by the programs that
 * they then execute. One launch is this tree of processes:
 *
 *   launcher       root; then the supervisor, with the caller's real UID and the profile's others
 *     its child    root; then the builder and then bwrap, wholly the profile's user
 *       loader     the jail's first process
 *         plugin
 *
 * The builder becomes bwrap only when the supervisor allows it. So no plugin runs while either
 * process is root, or before the firewall is confirmed and the launch is in the audit trail. */
#include "launcher/launcher.h"
#include "launcher/owned.h"

#include <ctype.h>
#include <stdio.h>
#include <stdnoreturn.h>
#include <syslog.h>
#include <unistd.h>

static int describe(enum action action)
{
    if (!privilege_return_to_caller())
        return EXIT_REFUSED;
    puts(
        action == ACTION_VERSION
            ? "launcher " VERSION
            : "Usage: " REQUEST_USAGE "\n"
              "Runs an MCP plugin in a jail, on this process's stdin and stdout. See launcher(1).");
    return fflush(stdout) == 0 ? 0 : EXIT_REFUSED;
}

/* For a fault that keeps even the supervisor from running. It writes as the caller, not as root. */
static int refuse_without_supervisor(struct problem *problem)
{
    for (char *next = problem->text; *next != '\0'; next++)
        *next = isprint((unsigned char)*next) ? *next : '?';
    if (privilege_return_to_caller())
        dprintf(STDERR_FILENO, "launcher: %s\n", problem->text);
    openlog("launcher", LOG_PID, LOG_AUTHPRIV);
    syslog(LOG_WARNING, "refusal uid=%u cause=%s", getuid(), problem->text);
    return problem->exit_code;
}

/* The supervisor tells the caller and the audit trail, once root is gone. */
static int refuse(struct handoff *handoff, struct problem *problem)
{
    struct problem ignored;

    decision_name_caller(&handoff->subject);
    handoff->refusal = *problem;
    storage_open_record(handoff, &ignored);
    if (decision_check_programs(&ignored) && privilege_drop_to_refuse(&ignored))
        handoff_to_supervisor(handoff, &ignored);
    return refuse_without_supervisor(problem);
}

static bool open_root_only_files(struct arena *arena, struct handoff *handoff,
                                 struct problem *problem)
{
    struct decision decision;

    return decision_read_policy(arena, handoff, &decision, problem) &&
           owned_open(arena, &decision.manifest, &handoff->account, &handoff->slots[SLOT_OWNED],
                      problem) &&
           storage_open_for_jail(arena, handoff, &decision, problem);
}

/* The child's stderr leads to the supervisor, which reports and audits its failure. */
static noreturn void become_builder(struct handoff *handoff, struct problem *problem)
{
    if (handoff_make_proc(handoff, problem) &&
        privilege_drop(handoff->account.uid, &handoff->account, problem)) /* root ends here */
        handoff_to_builder(handoff, problem);
    dprintf(STDERR_FILENO, STATUS_REFUSAL_FORMAT, problem->text);
    _exit(EXIT_REFUSED);
}

/* The supervisor keeps the caller's real UID, so that the caller can signal it. Root needs no such
 * help, and its UID must not be kept. */
static int become_supervisor(struct handoff *handoff, struct problem *problem)
{
    uid_t caller = handoff->subject.caller_uid;

    if (privilege_drop(caller == 0 ? handoff->account.uid : caller, &handoff->account,
                       problem)) /* root ends here too */
        handoff_to_supervisor(handoff, problem);
    return refuse_without_supervisor(problem);
}

int main(int argc, char **argv)
{
    struct arena arena = {0};
    struct handoff handoff;
    struct problem problem;
    int cgroup;

    handoff_begin(&handoff);

    bool is_parsed = request_parse(argc, argv, &handoff.subject.request, &problem);

    if (!inheritance_reset(&handoff, &problem) || !handoff_move_environment(&handoff, &problem))
        return refuse_without_supervisor(&problem);
    if (!is_parsed)
        return refuse(&handoff, &problem);
    if (handoff.subject.request.action != ACTION_LAUNCH)
        return describe(handoff.subject.request.action);

    decision_name_caller(&handoff.subject);
    if (!decision_check_caller(&problem) || !decision_check_programs(&problem))
        return refuse(&handoff, &problem);
    if (!storage_open_record(&handoff, &problem) ||
        !open_root_only_files(&arena, &handoff, &problem))
        return refuse(&handoff, &problem);
    if (!cgroup_create(&arena, &handoff, &cgroup, &problem) ||
        !spawn_jail(&handoff, 0, cgroup, &problem))
        return refuse(&handoff, &problem);

    if (handoff.jail_pid == 0)
        become_builder(&handoff, &problem);
    if (cgroup >= 0)
        cgroup_remove_ended();
    return become_supervisor(&handoff, &problem);
}
