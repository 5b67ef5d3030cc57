/* The constants below have the same values, and the arguments the same places, on x86-64 and
 * aarch64. */
#include "loader/filter/table.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/stat.h>

/* clang-format off */
#define IS(argument, value) {argument, UINT32_MAX, value}
#define HAS(argument, bit) {argument, bit, bit}
/* The bits above these are SOCK_NONBLOCK and SOCK_CLOEXEC. */
#define TYPE_IS(type) {1, 0xf, type}
#define UNNAMED_FILE (O_TMPFILE & ~O_DIRECTORY)

#define CALLS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ROW(kind_, calls_, reason_, ...) \
    {.kind = kind_, .calls = calls_, .reason = reason_, __VA_ARGS__}
#define ALLOW(reason, calls, ...) ROW(RULE_ALLOW, calls, reason, __VA_ARGS__)
#define ABSENT(reason, calls, ...) ROW(RULE_ABSENT, calls, reason, __VA_ARGS__)
#define KILL(reason, calls) ROW(RULE_KILL, calls, reason)
#define WHEN(...) .conditions = {__VA_ARGS__}

#define NAMESPACE(flag) \
    ROW(RULE_KILL_IF, CALLS("clone"), "a new namespace", WHEN(HAS(0, flag)))

#define SET_ID_REASON "whoever ran the file on the host would have the profile's identity"
#define SET_ID(calls, mode, ...) \
    ROW(RULE_REFUSE_IF, calls, SET_ID_REASON, WHEN(HAS(mode, S_ISUID)), __VA_ARGS__), \
    ROW(RULE_REFUSE_IF, calls, SET_ID_REASON, WHEN(HAS(mode, S_ISGID)), __VA_ARGS__)
/* Without a flag that creates a file, the mode's register may hold anything. */
#define SET_ID_ON_OPEN(call, flags, flag) \
    ROW(RULE_REFUSE_IF, call, SET_ID_REASON, WHEN(HAS(flags, flag), HAS((flags) + 1, S_ISUID))), \
    ROW(RULE_REFUSE_IF, call, SET_ID_REASON, WHEN(HAS(flags, flag), HAS((flags) + 1, S_ISGID)))

#define ASYNC_REASON "a terminal would then signal its foreground processes, the supervisor too"

#define IP_SOCKET(family, type, protocol, reason) \
    ROW(RULE_ALLOW_IF, CALLS("socket"), reason, \
        WHEN(IS(0, family), TYPE_IS(type), IS(2, protocol)))
#define IP_SOCKETS(family, echo) \
    IP_SOCKET(family, SOCK_STREAM, 0, "TCP"), \
    IP_SOCKET(family, SOCK_STREAM, IPPROTO_TCP, "TCP"), \
    IP_SOCKET(family, SOCK_DGRAM, 0, "UDP"), \
    IP_SOCKET(family, SOCK_DGRAM, IPPROTO_UDP, "UDP"), \
    IP_SOCKET(family, SOCK_DGRAM, echo, "ping")

const struct rule filter_table[] = {
    /* What no honest plugin tries. */
    KILL("a new namespace brings capabilities, and the kernel code behind them",
         CALLS("unshare", "setns")),
    NAMESPACE(CLONE_NEWUSER), NAMESPACE(CLONE_NEWNS), NAMESPACE(CLONE_NEWPID),
    NAMESPACE(CLONE_NEWNET), NAMESPACE(CLONE_NEWIPC), NAMESPACE(CLONE_NEWUTS),
    NAMESPACE(CLONE_NEWCGROUP),
    KILL("the jail's file system is final",
         CALLS("mount", "umount2", "pivot_root", "chroot", "open_tree", "move_mount", "fsopen",
               "mount_setattr")),
    KILL("control of another process", CALLS("ptrace", "process_vm_readv", "process_vm_writev")),
    KILL("keyrings belong to no namespace", CALLS("keyctl", "add_key", "request_key")),
    KILL("code that runs in the kernel, or watches it",
         CALLS("bpf", "perf_event_open", "kexec_load", "init_module", "finit_module",
               "delete_module")),

    /* What runtimes try first, and do without. */
    ABSENT("the flags lie in memory, which a filter cannot read; callers fall back to clone",
           CALLS("clone3")),
    ABSENT("the mode lies in memory; callers fall back to openat", CALLS("openat2")),
    ABSENT("its operations pass no filter",
           CALLS("io_uring_setup", "io_uring_enter", "io_uring_register")),
    ABSENT("one jail could drain the host's pool of these contexts", CALLS("io_setup")),
    ABSENT("they help exploits to stall the kernel and to pin its pages",
           CALLS("userfaultfd", "vmsplice")),
    ABSENT("a handle names a file without its path",
           CALLS("name_to_handle_at", "open_by_handle_at")),
    ABSENT("they reach into another process", CALLS("pidfd_getfd", "kcmp", "process_madvise")),

    /* Setuid and setgid bits. mkdir ignores both; an ACL carries neither; and the attribute that
     * holds a file's capabilities takes a capability to set. */
    SET_ID(CALLS("chmod", "fchmod", "creat", "mknod"), 1),
    SET_ID(CALLS("fchmodat", "mknodat"), 2),
    SET_ID(CALLS("fchmodat2"), 2, .is_recent = true),
    SET_ID_ON_OPEN(CALLS("open"), 1, O_CREAT),
    SET_ID_ON_OPEN(CALLS("open"), 1, UNNAMED_FILE),
    SET_ID_ON_OPEN(CALLS("openat"), 2, O_CREAT),
    SET_ID_ON_OPEN(CALLS("openat"), 2, UNNAMED_FILE),

    /* Terminals. */
    ROW(RULE_REFUSE_IF, CALLS("ioctl"), "types into the caller's terminal", WHEN(IS(1, TIOCSTI))),
    ROW(RULE_REFUSE_IF, CALLS("ioctl"), "pastes into the caller's console", WHEN(IS(1, TIOCLINUX))),
    ROW(RULE_REFUSE_IF, CALLS("ioctl"),
        "line disciplines are little-used drivers, which load on demand",
        WHEN(IS(1, TIOCSETD))),
    ROW(RULE_REFUSE_IF, CALLS("fcntl"), ASYNC_REASON, WHEN(IS(1, F_SETFL), HAS(2, O_ASYNC))),
    ROW(RULE_REFUSE_IF, CALLS("ioctl"), ASYNC_REASON, WHEN(IS(1, FIOASYNC))),

    /* Sockets. MPTCP, SCTP and SMC would pass Landlock's TCP rules or the owner rules. */
    IP_SOCKETS(AF_INET, IPPROTO_ICMP),
    IP_SOCKETS(AF_INET6, IPPROTO_ICMPV6),
    ROW(RULE_REFUSE_IF, CALLS("setsockopt"), "turns a TCP socket into another kind, such as SMC",
        WHEN(IS(1, IPPROTO_TCP), IS(2, TCP_ULP))),
    ROW(RULE_ALLOW_IF, CALLS("socket"), "getaddrinfo and Node list the interfaces",
        WHEN(IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE))),
    ROW(RULE_ALLOW_IF, CALLS("socket", "socketpair"), "granted sockets, and those within the jail",
        WHEN(IS(0, AF_UNIX)), .reaches_unix_sockets = true),
    ROW(RULE_ALLOW_IF, CALLS("socketpair"),
        "event loops need a pair, and this kind cannot be redirected",
        WHEN(IS(0, AF_UNIX), TYPE_IS(SOCK_STREAM))),
    ROW(RULE_ALLOW_IF, CALLS("socketpair"),
        "Rust starts children with one, nor can this be redirected",
        WHEN(IS(0, AF_UNIX), TYPE_IS(SOCK_SEQPACKET))),
    ALLOW("the firewall and Landlock judge addresses",
          CALLS("connect", "bind", "listen", "accept", "accept4", "shutdown", "getsockname",
                "getpeername", "getsockopt", "sendto", "sendmsg", "sendmmsg", "recvfrom",
                "recvmsg", "recvmmsg")),

    /* Files. */
    ALLOW("descriptors that are already open",
          CALLS("read", "write", "readv", "writev", "pread64", "pwrite64", "preadv", "pwritev",
                "preadv2", "pwritev2", "lseek", "close", "close_range", "dup", "dup2", "dup3",
                "flock", "pipe", "pipe2", "sendfile", "splice", "tee", "copy_file_range", "fsync",
                "fdatasync", "sync", "syncfs", "sync_file_range", "fadvise64", "readahead",
                "fallocate", "ftruncate")),
    ALLOW("the mounts and Landlock judge paths",
          CALLS("stat", "lstat", "fstat", "newfstatat", "statx", "statfs", "fstatfs", "access",
                "faccessat", "faccessat2", "readlink", "readlinkat", "getdents", "getdents64",
                "getcwd", "chdir", "fchdir", "mkdir", "mkdirat", "rmdir", "unlink", "unlinkat",
                "rename", "renameat", "renameat2", "link", "linkat", "symlink", "symlinkat",
                "truncate", "umask", "utime", "utimes", "futimesat", "utimensat", "chown",
                "fchown", "lchown", "fchownat")),
    ALLOW("cp, tar and pip copy attributes",
          CALLS("getxattr", "lgetxattr", "fgetxattr", "listxattr", "llistxattr", "flistxattr",
                "setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr",
                "fremovexattr")),
    ALLOW("event loops",
          CALLS("poll", "ppoll", "select", "pselect6", "epoll_create", "epoll_create1",
                "epoll_ctl", "epoll_wait", "epoll_pwait", "epoll_pwait2", "eventfd", "eventfd2",
                "signalfd", "signalfd4", "timerfd_create", "timerfd_settime", "timerfd_gettime",
                "inotify_init", "inotify_init1", "inotify_add_watch", "inotify_rm_watch")),

    /* Memory. */
    ALLOW("the process's own memory; compilers at run time need executable pages",
          CALLS("brk", "mmap", "munmap", "mremap", "mprotect", "madvise", "msync", "mincore",
                "mlock", "mlock2", "munlock", "mlockall", "munlockall", "memfd_create",
                "membarrier", "pkey_alloc", "pkey_free", "pkey_mprotect", "get_mempolicy",
                "set_mempolicy", "mbind")),
    ALLOW("the jail has an IPC namespace of its own",
          CALLS("shmget", "shmat", "shmdt", "shmctl", "semget", "semop", "semtimedop", "semctl",
                "msgget", "msgsnd", "msgrcv", "msgctl")),

    /* Processes. */
    ALLOW("children and threads, which inherit the filter",
          CALLS("fork", "vfork", "execve", "execveat", "exit", "exit_group", "wait4", "waitid",
                "pidfd_open", "setsid", "getsid", "setpgid", "getpgid", "getpgrp", "getpid",
                "getppid", "gettid", "set_tid_address", "set_robust_list", "rseq", "futex",
                "futex_waitv", "arch_prctl", "restart_syscall")),
    ALLOW("newer C libraries' threads",
          CALLS("futex_wake", "futex_wait", "futex_requeue", "map_shadow_stack"),
          .is_recent = true),
    ALLOW("signals, which stay within the pid namespace",
          CALLS("kill", "tkill", "tgkill", "pidfd_send_signal", "rt_sigaction", "rt_sigprocmask",
                "rt_sigreturn", "rt_sigpending", "rt_sigsuspend", "rt_sigtimedwait",
                "rt_sigqueueinfo", "rt_tgsigqueueinfo", "sigaltstack", "pause")),
    ALLOW("the jail maps one user and has no capability, so there is nothing to change to",
          CALLS("getuid", "geteuid", "getresuid", "getgid", "getegid", "getresgid", "getgroups",
                "setuid", "setreuid", "setresuid", "setfsuid", "setgid", "setregid", "setresgid",
                "setfsgid", "setgroups", "capget", "capset")),
    ALLOW("a process may ask about itself, and confine itself further",
          CALLS("prctl", "seccomp", "landlock_create_ruleset", "landlock_add_rule",
                "landlock_restrict_self")),
    ALLOW("limits and priorities, which can only be lowered",
          CALLS("getrlimit", "setrlimit", "prlimit64", "getrusage", "getpriority", "setpriority",
                "ioprio_get", "ioprio_set", "sched_yield", "sched_getaffinity",
                "sched_setaffinity", "sched_getparam", "sched_setparam", "sched_getscheduler",
                "sched_setscheduler", "sched_getattr", "sched_get_priority_min",
                "sched_get_priority_max", "sched_rr_get_interval")),
    ROW(RULE_ALLOW_IF, CALLS("personality"), "the query", WHEN(IS(0, UINT32_MAX))),
    ROW(RULE_ALLOW_IF, CALLS("personality"), "the default, which keeps addresses random",
        WHEN(IS(0, PER_LINUX))),
    ALLOW("reading clocks, and waiting",
          CALLS("clock_gettime", "clock_getres", "clock_nanosleep", "gettimeofday", "time",
                "times", "nanosleep", "alarm", "getitimer", "setitimer", "timer_create",
                "timer_delete", "timer_settime", "timer_gettime", "timer_getoverrun")),
    ALLOW("facts about the machine", CALLS("uname", "sysinfo", "getcpu", "getrandom")),
};
/* clang-format on */

const size_t filter_table_size = sizeof filter_table / sizeof filter_table[0];
