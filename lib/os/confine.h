/* The one way in which a helper process that runs outside a jail confines itself: no new
 * privileges, Landlock and a system-call filter. Programs that use it link libseccomp. */
#pragma once

#include "lib/base/problem.h"

enum confinement {
    CONFINE_SERVER,  /* uses the descriptors that it has or is handed, and accepts connections */
    CONFINE_FETCHER, /* also reads libraries, certificates and the resolver's files, and connects */
    CONFINE_PARSER,  /* only uses the descriptors that it has */
    CONFINE_UNWINDER, /* a parser that also reads the system's libraries and debugging information
                       */
    CONFINE_INTERPRETER, /* a parser that runs the system's Python on a script of ours */
    CONFINE_READER, /* reads whichever files its user may, and only uses descriptors otherwise */
};

/* Call it while the process has one thread. If it fails, the process must end. */
bool confine(enum confinement confinement, struct problem *problem);

/* The same, but the process may also read the files below this open folder. -1 is no folder. */
bool confine_with_folder(enum confinement confinement, int folder, struct problem *problem);
