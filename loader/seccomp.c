#include "lib/wire/filter.h"
#include "lib/wire/status.h"
#include "loader/loader.h"

#include <sys/syscall.h>
#include <unistd.h>

void seccomp_apply(const struct loader_config *config)
{
    const struct sock_fprog *program = filter_program(config->header.denies_unix_sockets);

    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, program) != 0)
        status_die("cannot install the system-call filter: %m; the kernel needs "
                   "CONFIG_SECCOMP_FILTER");
}
