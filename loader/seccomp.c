#include "loader/filter/programs.h"
#include "loader/layers.h"
#include "wire/status.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

void seccomp_apply(const struct orders *orders)
{
    const struct sock_fprog *program =
        orders->header.denies_unix_sockets ? &filter_without_unix_sockets : &filter_standard;

    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, program) != 0)
        status_die("cannot install the system-call filter: %m; the kernel needs "
                   "CONFIG_SECCOMP_FILTER");
}
