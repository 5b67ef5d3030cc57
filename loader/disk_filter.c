/* A second filter, for a jail whose folders have a size limit. It closes the ways round
 * RLIMIT_FSIZE and the disk watcher. The first filter has ruled out other architectures' calls. */
#include "lib/wire/bpf.h"
#include "loader/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* XFS's calls to reserve space, which the kernel offers on every file system. No header has them.
 */
#define SPACE_IOCTL(number) _IOW('X', number, char[48])
#define FS_IOC_RESVSP SPACE_IOCTL(40)
#define FS_IOC_RESVSP64 SPACE_IOCTL(42)
#define FS_IOC_ZERO_RANGE SPACE_IOCTL(57)

void disk_filter_apply(const struct loader_config *config)
{
    /* clang-format off */
    struct sock_filter steps[] = {
        LOAD(nr),
        /* The other modes take blocks past the end of a file, which the rlimit does not cover. */
        SKIP_UNLESS(SYS_fallocate, 6),
            LOAD(args[1]),
            SKIP_UNLESS(0, 1), ALLOW,
            SKIP_UNLESS(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1), ALLOW,
            FAIL_WITH(EOPNOTSUPP),
        SKIP_UNLESS(SYS_ioctl, 8),
            LOAD(args[1]),
            SKIP_UNLESS(FS_IOC_RESVSP, 1), FAIL_WITH(EOPNOTSUPP),
            SKIP_UNLESS(FS_IOC_RESVSP64, 1), FAIL_WITH(EOPNOTSUPP),
            SKIP_UNLESS(FS_IOC_ZERO_RANGE, 1), FAIL_WITH(EOPNOTSUPP),
            ALLOW,
        /* An undumpable process would hide its open files. The call succeeds and does nothing; the
         * jail allows no core dump or tracing anyway. */
        SKIP_UNLESS(SYS_prctl, 3),
            LOAD(args[0]),
            SKIP_UNLESS(PR_SET_DUMPABLE, 1), FAIL_WITH(0),
        ALLOW,
    };
    /* clang-format on */
    const struct sock_fprog program = {COUNT(steps), steps};

    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        plugin_fail(config, "cannot install the filter for 'state' in [limits]: %m");
}
