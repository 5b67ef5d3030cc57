/* The one way in which a helper process that runs outside a jail confines itself: no new
 * privileges, Landlock and a system-call filter. Programs that use it link libseccomp. */
#pragma once

#include "lib/base/problem.h"

enum confinement {
    CONFINE_SERVER,  /* uses the descriptors that it has or is handed, and accepts connections */
    CONFINE_FETCHER, /* also reads libraries, certificates and the resolver's files, and connects */
};

/* Call it while the process has one thread. If it fails, the process must end. */
bool confine(enum confinement confinement, struct problem *problem);
