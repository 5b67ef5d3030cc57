/* Ends running jails: SIGTERM first, and SIGKILL after five seconds. */
#pragma once

#include "admin/store/running.h"

/* Waits until they are gone, and names each, on stdout or else on stderr. `reasons` is empty, or
 * has one for each jail. */
bool stopping_end_jails(const struct running_jails *jails, const struct list *reasons,
                        bool spares_stdout, struct problem *problem);
