/* The layers that the loader adds to bwrap's namespaces. Each ends the process if it cannot be set
 * up, and binds every process that the loader starts. */
#pragma once

#include "wire/orders.h"

void rlimits_apply(const struct orders *orders);
void landlock_apply(const struct orders *orders);
void seccomp_apply(const struct orders *orders);
