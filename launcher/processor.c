#include "launcher/processor.h"

#include <sched.h>

void processor_send_away(pid_t process)
{
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;

    cpu_set_t others = allowed;

    CPU_CLR((size_t)sched_getcpu(), &others);
    if (sched_setaffinity(process, sizeof others, &others) == 0)
        sched_setaffinity(process, sizeof allowed, &allowed);
}
