#include "lib/wire/handoff.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool handoff_receive(struct handoff *handoff, enum slot first, enum slot end,
                     struct problem *problem)
{
    if (pread(HANDOFF_DESCRIPTOR, handoff, sizeof *handoff, 0) != sizeof *handoff ||
        strncmp(handoff->version, VERSION, sizeof handoff->version) != 0)
        return problem_set(problem,
                           "this program is started only by the launcher of release " VERSION
                           "; after an upgrade, launch again");
    close(HANDOFF_DESCRIPTOR);
    for (enum slot slot = first; slot < end; slot++)
        if (handoff->slots[slot] >= 0 && fcntl(handoff->slots[slot], F_SETFD, FD_CLOEXEC) != 0)
            return problem_set(problem, "a descriptor from the launcher is missing: %m");
    return true;
}
