/* The launcher's child once root is gone: wholly the profile's user, and the first process of a pid
 * namespace. It turns policy into a plan, carries the plan out and becomes bwrap. Its stderr is the
 * status channel. */
#include "launcher/builder/caller.h"
#include "launcher/builder/cgroup_limits.h"
#include "launcher/builder/egress.h"
#include "launcher/builder/jail.h"
#include "launcher/builder/namespaces.h"
#include "launcher/builder/verbose.h"
#include "wire/status.h"

#include <unistd.h>

static struct jail plugin_jail(const struct launch *launch)
{
    const int *slots = launch->handoff.slots;

    return (struct jail){
        .name = launch->manifest.name,
        .plan = &launch->plan,
        .descriptors = {STDIN_FILENO, STDOUT_FILENO, slots[SLOT_CALLER_STDERR]},
        .descriptor_count = 3,
        .state = slots[SLOT_STATE],
        .has_memory_cgroup = slots[SLOT_MEMORY_MAX] >= 0,
        .awaits_supervisor = !launch->manifest.egress.enabled,
        .keeps_network = launch->plan.shares_network || launch->manifest.egress.enabled,
    };
}

int main(void)
{
    struct launch launch = {0};
    const struct handoff *handoff = &launch.handoff;
    struct problem problem;

    if (!handoff_receive(&launch.handoff, SLOT_PROFILE, SLOT_COUNT, &problem))
        status_fail(&problem);
    caller_follow_supervisor();
    caller_check_stdio(handoff->slots[SLOT_CALLER_STDERR]);
    launch_read_policy(&launch);
    launch_make_plan(&launch);
    /* A trial has the user's own rights, so there is nothing to protect from them. */
    if (!handoff->is_trial)
        jail_check_programs();

    const char *unenforced = cgroup_limits_apply(&launch);

    if (handoff->subject.request.verbose)
        verbose_describe(&launch, unenforced);
    status_send(STATUS_ADMITTED, !handoff->is_trial && launch.profile.network != NETWORK_NONE, "");
    namespaces_enter(&handoff->account, handoff->slots[SLOT_PROC]);
    if (launch.manifest.egress.enabled) {
        caller_await_supervisor();
        egress_start(&launch);
    }

    const struct jail jail = plugin_jail(&launch);

    jail_enter(&jail);
}
