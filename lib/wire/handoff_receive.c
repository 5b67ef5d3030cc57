#include "lib/wire/handoff_receive.h"

#include "lib/policy/catalog.h"
#include "lib/policy/schema.h"

#include <fcntl.h>
#include <unistd.h>

bool handoff_receive(struct handoff *handoff, enum slot first, enum slot end,
                     struct problem *problem)
{
    if (pread(HANDOFF_DESCRIPTOR, handoff, sizeof *handoff, 0) != sizeof *handoff)
        return problem_set(problem,
                           "this program is started only by the launcher; see launcher(1)");
    close(HANDOFF_DESCRIPTOR);
    for (enum slot slot = first; slot < end; slot++)
        if (handoff->slots[slot] >= 0 && fcntl(handoff->slots[slot], F_SETFD, FD_CLOEXEC) != 0)
            return problem_set(problem, "a descriptor from the launcher is missing: %m");
    return true;
}

static bool is_well_formed(struct arena *arena, int file, const char *path,
                           const struct ini_key *keys, struct problem *problem)
{
    struct ini ini;

    return file < 0 || ini_read(arena, file, path, keys, &ini, problem);
}

void handoff_explain_refusal(const struct handoff *handoff, struct problem *refusal)
{
    const struct request *request = &handoff->subject.request;
    struct arena arena = {0};

    if (handoff->is_profile_unknown)
        catalog_refuse_unknown_profile(&arena, request->profile, refusal);
    else if (is_well_formed(&arena, handoff->slots[SLOT_PROFILE],
                            catalog_profile_path(&arena, request->profile), schema_profile,
                            refusal))
        is_well_formed(&arena, handoff->slots[SLOT_MANIFEST],
                       catalog_manifest_path(&arena, request->plugin), schema_manifest, refusal);
    arena_free(&arena);
}
