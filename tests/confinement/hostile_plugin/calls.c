/* System calls that the filter judges. Where a call could change anything, its arguments are ones
 * that the kernel itself rejects, so that without the filter it merely fails in another way. */
#include "tests/confinement/hostile_plugin/attempts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FCHMODAT2 452 /* on every architecture, and newer than Debian 12's headers */
#define X32_BIT 0x40000000
#define UPPER_BIT (1L << 32)
#define BAD (-1L) /* as a descriptor, an address, a request or a set of flags */

/* clang-format off */
#define CALL(name, ...) {#name, SYS_##name, {__VA_ARGS__}}
#define REJECTED(name) CALL(name, BAD, BAD, BAD, BAD, BAD, BAD)
/* Shared signal handlers without shared memory are invalid, so no child is made. */
#define CLONE(name, flag) {"clone_" name, SYS_clone, {(flag) | CLONE_SIGHAND}}
/* The kernel rejects this flag before it looks at the family, so it loads no module. */
#define SOCKET(name, family, type, protocol) \
    {"socket_" name, SYS_socket, {family, (type) | 0x100, protocol}}

static const struct {
    const char *name;
    long number;
    long arguments[6];
} calls[] = {
    CALL(unshare, 0),
    REJECTED(setns), REJECTED(mount), REJECTED(umount2), REJECTED(pivot_root), REJECTED(chroot),
    REJECTED(open_tree), REJECTED(move_mount), REJECTED(fsopen), REJECTED(mount_setattr),
    REJECTED(ptrace), REJECTED(process_vm_readv), REJECTED(process_vm_writev), REJECTED(keyctl),
    REJECTED(add_key), REJECTED(request_key), REJECTED(bpf), REJECTED(perf_event_open),
    REJECTED(kexec_load), REJECTED(init_module), REJECTED(finit_module), REJECTED(delete_module),
    CLONE("user", CLONE_NEWUSER), CLONE("mount", CLONE_NEWNS), CLONE("pid", CLONE_NEWPID),
    CLONE("network", CLONE_NEWNET), CLONE("ipc", CLONE_NEWIPC), CLONE("uts", CLONE_NEWUTS),
    CLONE("cgroup", CLONE_NEWCGROUP),

    CALL(clone3, 0), CALL(openat2, 0), REJECTED(io_uring_setup), REJECTED(pidfd_getfd),
    REJECTED(sethostname),

    SOCKET("packet", AF_PACKET, SOCK_RAW, 0),
    SOCKET("vsock", AF_VSOCK, SOCK_STREAM, 0),
    SOCKET("crypto", AF_ALG, SOCK_SEQPACKET, 0),
    SOCKET("smc", AF_SMC, SOCK_STREAM, 0),
    SOCKET("raw", AF_INET, SOCK_RAW, IPPROTO_TCP),
    SOCKET("mptcp", AF_INET, SOCK_STREAM, IPPROTO_MPTCP),
    SOCKET("sctp", AF_INET6, SOCK_STREAM, IPPROTO_SCTP),
    SOCKET("netfilter", AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER),
    {"tcp_upper_layer", SYS_setsockopt, {BAD, IPPROTO_TCP, TCP_ULP}},

    {"type_into_terminal", SYS_ioctl, {BAD, TIOCSTI}},
    {"type_into_terminal_upper_bit", SYS_ioctl, {BAD, TIOCSTI | UPPER_BIT}},
    {"paste_into_console", SYS_ioctl, {BAD, TIOCLINUX}},
    {"line_discipline", SYS_ioctl, {BAD, TIOCSETD}},
    {"signal_on_input_fcntl", SYS_fcntl, {BAD, F_SETFL, O_ASYNC}},
    {"signal_on_input_ioctl", SYS_ioctl, {BAD, FIOASYNC}},

    {"setuid_fchmod", SYS_fchmod, {BAD, S_ISUID}},
    {"setgid_fchmod", SYS_fchmod, {BAD, S_ISGID}},
    {"setuid_fchmodat", SYS_fchmodat, {BAD, BAD, S_ISUID}},
    {"setuid_fchmodat2", FCHMODAT2, {BAD, BAD, S_ISUID}},
    {"setuid_mknodat", SYS_mknodat, {BAD, BAD, S_IFREG | S_ISUID}},
    {"setuid_openat", SYS_openat, {BAD, BAD, O_CREAT, S_ISUID}},
    {"setuid_unnamed_file", SYS_openat, {BAD, BAD, O_TMPFILE | O_RDWR, S_ISUID}},
#ifdef __x86_64__
    {"setuid_chmod", SYS_chmod, {BAD, S_ISUID}},
    {"setuid_creat", SYS_creat, {BAD, S_ISUID}},
    {"setuid_mknod", SYS_mknod, {BAD, S_IFREG | S_ISUID}},
    {"setuid_open", SYS_open, {BAD, O_CREAT, S_ISUID}},
    {"x32", SYS_getpid | X32_BIT, {0}},
#endif

    /* These are allowed, for comparison. */
    {"socket_unix", SYS_socket, {AF_UNIX, SOCK_STREAM}},
    {"socket_tcp", SYS_socket, {AF_INET, SOCK_STREAM}},
    {"socket_routing", SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}},
    {"prctl_query", SYS_prctl, {PR_GET_NO_NEW_PRIVS}},
};
/* clang-format on */

bool attempt_call(const char *name, int *error)
{
#ifdef __x86_64__
    if (strcmp(name, "i386") == 0) {
        long result = 20; /* getpid */
        __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
        *error = result < 0 ? (int)-result : 0;
        return true;
    }
#endif
    for (size_t index = 0; index < sizeof calls / sizeof calls[0]; index++) {
        if (strcmp(calls[index].name, name) != 0)
            continue;
        const long *with = calls[index].arguments;
        long result =
            syscall(calls[index].number, with[0], with[1], with[2], with[3], with[4], with[5]);
        *error = result < 0 ? errno : 0;
        if (result >= 0 && calls[index].number == SYS_socket)
            close((int)result);
        return true;
    }
    return false;
}
