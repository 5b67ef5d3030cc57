/* Stand-ins for the loader's layers. A test build links this file in the place of one layer's, and
 * the other layers' own definitions win over these weak ones. */
#include "loader/loader.h"

__attribute__((weak)) void rlimits_apply(const struct loader_config *config)
{
    (void)config;
}

__attribute__((weak)) void landlock_apply(const struct loader_config *config)
{
    (void)config;
}

__attribute__((weak)) void seccomp_apply(const struct loader_config *config)
{
    (void)config;
}
