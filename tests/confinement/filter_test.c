/* The compiled filters of both architectures, run by the evaluator. */
#include "lib/base/problem.h"
#include "lib/wire/filter.h"
#include "loader/filter/table.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <cmocka.h>

#define ALLOWED SECCOMP_RET_ALLOW
#define KILLED SECCOMP_RET_KILL_PROCESS
#define REFUSED (SECCOMP_RET_ERRNO | EPERM)
#define ABSENT (SECCOMP_RET_ERRNO | ENOSYS)
#define UPPER_BITS (UINT64_C(0xdeadbeef) << 32)

enum {
    CALL_NUMBERS = 1024
};

extern const struct sock_fprog x86_64_standard, x86_64_without_unix_sockets;
extern const struct sock_fprog aarch64_standard, aarch64_without_unix_sockets;

static const struct subject {
    const struct sock_fprog *program;
    uint32_t architecture;
    bool has_unix_sockets;
} subjects[] = {
    {&x86_64_standard, AUDIT_ARCH_X86_64, true},
    {&x86_64_without_unix_sockets, AUDIT_ARCH_X86_64, false},
    {&aarch64_standard, AUDIT_ARCH_AARCH64, true},
    {&aarch64_without_unix_sockets, AUDIT_ARCH_AARCH64, false},
};

static const struct subject *const subjects_end = subjects + COUNT(subjects);

/* Upper bits, which the kernel ignores in these arguments, must change nothing. */
static void expect_of(const struct subject *subject, uint32_t verdict, const char *name,
                      const uint32_t arguments[6])
{
    int number = seccomp_syscall_resolve_name_arch(subject->architecture, name);
    assert_int_not_equal(number, __NR_SCMP_ERROR);
    if (number < 0) {
        assert_int_equal(subject->architecture, AUDIT_ARCH_AARCH64); /* which has no old calls */
        return;
    }
    for (int upper = 0; upper < 2; upper++) {
        struct seccomp_data call = {.nr = number, .arch = subject->architecture};
        for (size_t index = 0; index < COUNT(call.args); index++)
            call.args[index] = arguments[index] | (upper ? UPPER_BITS : 0);
        uint32_t actual = filter_evaluate(subject->program, &call);
        if (actual != verdict)
            fail_msg("%s(%#x, %#x, %#x) on %#x: %#x, not %#x", name, arguments[0], arguments[1],
                     arguments[2], subject->architecture, actual, verdict);
    }
}

#define EXPECT(verdict, name, ...)                                           \
    for (const struct subject *each = subjects; each < subjects_end; each++) \
    expect_of(each, verdict, name, (const uint32_t[6]){__VA_ARGS__})

static void escapes_kill(void **state)
{
    (void)state;
    static const char *const names[] = {"unshare",           "setns",       "mount",
                                        "umount2",           "pivot_root",  "chroot",
                                        "open_tree",         "move_mount",  "fsopen",
                                        "mount_setattr",     "ptrace",      "process_vm_readv",
                                        "process_vm_writev", "keyctl",      "add_key",
                                        "request_key",       "bpf",         "perf_event_open",
                                        "kexec_load",        "init_module", "finit_module",
                                        "delete_module"};
    for (size_t index = 0; index < COUNT(names); index++)
        EXPECT(KILLED, names[index], 0);
}

static void clone_kills_only_with_a_namespace_flag(void **state)
{
    (void)state;
    uint32_t namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC |
                          CLONE_NEWUTS | CLONE_NEWCGROUP;
    for (uint32_t flag = 1; flag; flag <<= 1)
        EXPECT(flag & namespaces ? KILLED : ALLOWED, "clone", flag | SIGCHLD);
}

static void foreign_architectures_kill(void **state)
{
    (void)state;
    static const uint32_t architectures[] = {AUDIT_ARCH_I386, AUDIT_ARCH_ARM, AUDIT_ARCH_X86_64,
                                             AUDIT_ARCH_AARCH64};
    for (const struct subject *subject = subjects; subject < subjects_end; subject++)
        for (int number = 0; number < CALL_NUMBERS; number++) {
            for (size_t index = 0; index < COUNT(architectures); index++) {
                struct seccomp_data call = {.nr = number, .arch = architectures[index]};
                if (call.arch == AUDIT_ARCH_X86_64)
                    call.nr |= 0x40000000; /* x32 */
                else if (call.arch == subject->architecture)
                    continue;
                assert_int_equal(filter_evaluate(subject->program, &call), KILLED);
            }
        }
}

static void calls_that_runtimes_can_do_without_are_absent(void **state)
{
    (void)state;
    static const char *const names[] = {"clone3",         "openat2",           "io_uring_setup",
                                        "io_uring_enter", "io_uring_register", "io_setup"};
    for (size_t index = 0; index < COUNT(names); index++)
        EXPECT(ABSENT, names[index], 0);
}

static void calls_newer_than_the_table_are_absent(void **state)
{
    (void)state;
    for (const struct subject *subject = subjects; subject < subjects_end; subject++)
        for (int number = 457; number < CALL_NUMBERS; number++) {
            struct seccomp_data call = {.nr = number, .arch = subject->architecture};
            assert_int_equal(filter_evaluate(subject->program, &call), ABSENT);
        }
}

static void no_call_sets_a_setuid_or_setgid_bit(void **state)
{
    (void)state;
    for (uint32_t special = 0; special <= 07000; special += 01000) {
        uint32_t mode = special | 0755, verdict = special & 06000 ? REFUSED : ALLOWED;
        EXPECT(verdict, "chmod", 0, mode);
        EXPECT(verdict, "fchmod", 0, mode);
        EXPECT(verdict, "fchmodat", 0, 0, mode);
        if (seccomp_syscall_resolve_name("fchmodat2") != __NR_SCMP_ERROR)
            EXPECT(verdict, "fchmodat2", 0, 0, mode);
        EXPECT(verdict, "creat", 0, mode);
        EXPECT(verdict, "mknod", 0, mode);
        EXPECT(verdict, "mknodat", 0, 0, mode);
        EXPECT(verdict, "open", 0, O_CREAT, mode);
        EXPECT(verdict, "open", 0, O_TMPFILE, mode);
        EXPECT(verdict, "openat", 0, 0, O_CREAT, mode);
        EXPECT(verdict, "openat", 0, 0, O_TMPFILE, mode);
    }
}

static void an_open_that_creates_nothing_may_leave_anything_in_the_mode(void **state)
{
    (void)state;
    EXPECT(ALLOWED, "open", 0, O_DIRECTORY, UINT32_MAX);
    EXPECT(ALLOWED, "openat", 0, 0, O_RDWR, UINT32_MAX);
}

static void typing_into_a_terminal_is_refused(void **state)
{
    (void)state;
    EXPECT(REFUSED, "ioctl", 0, TIOCSTI);
    EXPECT(REFUSED, "ioctl", 0, TIOCLINUX);
    EXPECT(ALLOWED, "ioctl", 0, TCGETS);
    EXPECT(ALLOWED, "prctl", PR_GET_SECCOMP);
}

static bool is_plain_ip(uint32_t family, uint32_t type, uint32_t protocol)
{
    uint32_t echo = family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6;
    if (family != AF_INET && family != AF_INET6)
        return false;
    if (type == SOCK_STREAM)
        return protocol == 0 || protocol == IPPROTO_TCP;
    return type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP || protocol == echo);
}

static void expect_sockets(const struct subject *subject, uint32_t family, uint32_t type,
                           uint32_t protocol)
{
    const uint32_t arguments[6] = {family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol};
    bool single = is_plain_ip(family, type, protocol) ||
                  (family == AF_NETLINK && protocol == NETLINK_ROUTE) ||
                  (family == AF_UNIX && subject->has_unix_sockets);
    bool pair = family == AF_UNIX &&
                (subject->has_unix_sockets || type == SOCK_STREAM || type == SOCK_SEQPACKET);
    expect_of(subject, single ? ALLOWED : REFUSED, "socket", arguments);
    expect_of(subject, pair ? ALLOWED : REFUSED, "socketpair", arguments);
}

static void only_unix_plain_ip_and_routing_sockets_are_allowed(void **state)
{
    (void)state;
    static const uint32_t protocols[] = {0,
                                         IPPROTO_ICMP,
                                         IPPROTO_TCP,
                                         IPPROTO_UDP,
                                         IPPROTO_ICMPV6,
                                         IPPROTO_SCTP,
                                         IPPROTO_UDPLITE,
                                         IPPROTO_MPTCP,
                                         256 /* SMC */,
                                         NETLINK_SOCK_DIAG,
                                         NETLINK_NETFILTER};
    for (const struct subject *subject = subjects; subject < subjects_end; subject++)
        for (uint32_t family = 0; family < 64; family++)
            for (uint32_t type = 0; type <= SOCK_PACKET; type++)
                for (size_t index = 0; index < COUNT(protocols); index++)
                    expect_sockets(subject, family, type, protocols[index]);
}

static bool names_call(const struct rule *rule, const char *name)
{
    for (size_t index = 0; rule->calls[index]; index++)
        if (strcmp(rule->calls[index], name) == 0)
            return true;
    return false;
}

static bool holds(const struct rule *rule, const struct seccomp_data *call)
{
    for (size_t index = 0; index < RULE_MAX_CONDITIONS; index++) {
        const struct rule_condition *condition = &rule->conditions[index];
        if ((call->args[condition->argument] & condition->mask) != condition->value)
            return false;
    }
    return true;
}

/* What table.h says that the table means, worked out without libseccomp. */
static uint32_t read_table(const struct subject *subject, const char *name,
                           const struct seccomp_data *call)
{
    static const uint32_t verdicts[][2] = {
        [RULE_ALLOW] = {ALLOWED, ALLOWED},     [RULE_ABSENT] = {ABSENT, ABSENT},
        [RULE_KILL] = {KILLED, KILLED},        [RULE_KILL_IF] = {KILLED, ALLOWED},
        [RULE_REFUSE_IF] = {REFUSED, ALLOWED}, [RULE_ALLOW_IF] = {ALLOWED, REFUSED}};
    uint32_t otherwise = ABSENT;
    for (const struct rule *rule = filter_table; name && rule < filter_table + filter_table_size;
         rule++) {
        if (!names_call(rule, name) || (rule->reaches_unix_sockets && !subject->has_unix_sockets))
            continue;
        if (holds(rule, call))
            return verdicts[rule->kind][0];
        otherwise = verdicts[rule->kind][1];
    }
    return otherwise;
}

/* Arguments that meet a row's conditions, or miss them by one bit. */
static void aim_at(const struct rule *rule, struct seccomp_data *call, unsigned short seed[3])
{
    for (size_t index = 0; index < COUNT(call->args); index++)
        call->args[index] = (uint64_t)jrand48(seed);
    for (size_t index = 0; index < RULE_MAX_CONDITIONS; index++) {
        const struct rule_condition *condition = &rule->conditions[index];
        call->args[condition->argument] &= ~(uint64_t)condition->mask;
        call->args[condition->argument] |= condition->value;
    }
    if (nrand48(seed) % 2)
        call->args[nrand48(seed) % 4] ^= UINT64_C(1) << nrand48(seed) % 32;
}

static void the_programs_do_what_the_table_says_for_every_call(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    for (const struct subject *subject = subjects; subject < subjects_end; subject++)
        for (int number = 0; number < CALL_NUMBERS; number++) {
            char *name = seccomp_syscall_resolve_num_arch(subject->architecture, number);
            struct seccomp_data call = {.nr = number, .arch = subject->architecture};
            assert_int_equal(filter_evaluate(subject->program, &call),
                             read_table(subject, name, &call));
            for (size_t row = 0; name && row < filter_table_size; row++) {
                int rounds = names_call(&filter_table[row], name) ? 16 : 0;
                for (int round = 0; round < rounds; round++) {
                    aim_at(&filter_table[row], &call, seed);
                    assert_int_equal(filter_evaluate(subject->program, &call),
                                     read_table(subject, name, &call));
                }
            }
            free(name);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_kill),
        cmocka_unit_test(clone_kills_only_with_a_namespace_flag),
        cmocka_unit_test(foreign_architectures_kill),
        cmocka_unit_test(calls_that_runtimes_can_do_without_are_absent),
        cmocka_unit_test(calls_newer_than_the_table_are_absent),
        cmocka_unit_test(no_call_sets_a_setuid_or_setgid_bit),
        cmocka_unit_test(an_open_that_creates_nothing_may_leave_anything_in_the_mode),
        cmocka_unit_test(typing_into_a_terminal_is_refused),
        cmocka_unit_test(only_unix_plain_ip_and_routing_sockets_are_allowed),
        cmocka_unit_test(the_programs_do_what_the_table_says_for_every_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
