#include "launcher/builder/launch.h"

#include "policy/catalog.h"
#include "policy/variables.h"
#include "wire/status.h"

#include <string.h>
#include <unistd.h>

static void read_caller_environment(struct launch *launch)
{
    int file = launch->handoff.slots[SLOT_ENVIRONMENT];
    struct stat status;

    if (fstat(file, &status) != 0)
        status_die("cannot read the caller's environment: %m");

    size_t size = (size_t)status.st_size;
    char *bytes = arena_allocate(&launch->arena, size + 1);

    if (pread(file, bytes, size, 0) != status.st_size)
        status_die("cannot read the caller's environment: %m");
    for (const char *next = bytes; next < bytes + size; next += strlen(next) + 1)
        list_append(&launch->arena, &launch->input.caller_environment, next);
}

void launch_read_policy(struct launch *launch)
{
    struct arena *arena = &launch->arena;
    const int *slots = launch->handoff.slots;
    const char *profile = launch->handoff.subject.request.profile;
    const char *plugin = launch->handoff.subject.request.plugin;
    bool is_trial = launch->handoff.is_trial;
    struct problem problem;

    launch->input = (struct plan_input){
        .profile = &launch->profile,
        .manifest = &launch->manifest,
        .account = &launch->handoff.account,
        .landlock_abi = plan_landlock_abi(),
        .is_trial = is_trial,
    };
    if (!profile_read(arena, slots[SLOT_PROFILE],
                      is_trial ? "the trial's profile" : catalog_profile_path(arena, profile),
                      profile, &launch->profile, &problem) ||
        !manifest_read(arena, slots[SLOT_MANIFEST],
                       is_trial ? "the trial's manifest" : catalog_manifest_path(arena, plugin),
                       plugin, &launch->manifest, &problem))
        status_fail(&problem);
    if (slots[SLOT_SECRETS] >= 0 &&
        !variables_read_secrets(arena, slots[SLOT_SECRETS], catalog_secrets_path(arena, plugin),
                                &launch->input.secrets, &problem))
        status_fail(&problem);
    if (launch->manifest.pass_env.count > 0)
        read_caller_environment(launch);

    /* The supervisor learns the times before planning, which may hang on a grant's file system. */
    struct limits limits = launch->profile.limits;

    if (!limits_read(&launch->manifest.ini, &limits, &problem))
        status_fail(&problem);
    status_send(STATUS_STARTUP, limits.startup_ms, "");
    status_send(STATUS_LIFETIME, limits.lifetime_ms, "");
}

void launch_make_plan(struct launch *launch)
{
    struct problem problem;

    if (!plan_make(&launch->arena, &launch->input, &launch->plan, &problem))
        status_fail(&problem);
}
