/* No new privileges, Landlock and a system-call filter, for the two programs that read the network.
 */
#pragma once

#include "lib/base/problem.h"

enum confinement {
    CONFINE_SERVER,  /* uses the descriptors that it has or is handed, and accepts connections */
    CONFINE_FETCHER, /* also reads libraries, certificates and the resolver's files, and connects */
};

/* Call it while the process has one thread. */
bool confine(enum confinement confinement, struct problem *problem);
