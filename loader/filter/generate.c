/* Compiles the table into C source, at build time, so that a launch only has to load the result.
 *
 *     generate PREFIX [ARCHITECTURE] >programs.c
 *
 * libseccomp has one default verdict for a whole filter, and the table needs three. So a program
 * is three filters, end to end: a binary tree over the call numbers, which ends in ENOSYS; the
 * RULE_KILL_IF and RULE_REFUSE_IF rows, which end in "allow"; and the RULE_ALLOW_IF rows, which
 * end in EPERM. For a call with conditions, the tree jumps to one of the other two. */
#include "loader/filter/table.h"

#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct program {
    struct sock_filter steps[BPF_MAXINSNS];
    size_t count;
};

enum part {
    PART_TREE,
    PART_EXCEPTIONS,
    PART_PERMISSIONS,
    PART_COUNT,
};

/* No row traces, so this verdict can stand for a jump until the parts have their places. */
#define GO_TO(part) SCMP_ACT_TRACE(part)

static const uint32_t defaults[PART_COUNT] = {
    [PART_TREE] = SCMP_ACT_ERRNO(ENOSYS),
    [PART_EXCEPTIONS] = SCMP_ACT_ALLOW,
    [PART_PERMISSIONS] = SCMP_ACT_ERRNO(EPERM),
};

static const struct {
    enum part part;
    uint32_t verdict;
} kinds[] = {
    [RULE_ALLOW] = {PART_TREE, SCMP_ACT_ALLOW},
    [RULE_ABSENT] = {PART_TREE, SCMP_ACT_ERRNO(ENOSYS)},
    [RULE_KILL] = {PART_TREE, SCMP_ACT_KILL_PROCESS},
    [RULE_KILL_IF] = {PART_EXCEPTIONS, SCMP_ACT_KILL_PROCESS},
    [RULE_REFUSE_IF] = {PART_EXCEPTIONS, SCMP_ACT_ERRNO(EPERM)},
    [RULE_ALLOW_IF] = {PART_PERMISSIONS, SCMP_ACT_ALLOW},
};

static void check(int result, const char *what)
{
    if (result < 0)
        errx(EXIT_FAILURE, "libseccomp refused %s: %s", what, strerror(-result));
}

static scmp_filter_ctx start_part(enum part part, uint32_t architecture)
{
    scmp_filter_ctx filter = seccomp_init(defaults[part]);
    if (!filter)
        errx(EXIT_FAILURE, "libseccomp could not start a filter");
    /* This verdict is also that of x32's calls, which share x86-64's architecture number. */
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "to kill");
    if (part == PART_TREE)
        check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "a binary tree");
    if (architecture != seccomp_arch_native()) {
        check(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), "the architecture");
        check(seccomp_arch_add(filter, architecture), "the architecture");
    }
    return filter;
}

static void add_call(scmp_filter_ctx parts[], const struct rule *rule, const char *name)
{
    int number = seccomp_syscall_resolve_name(name);
    enum part part = kinds[rule->kind].part;
    struct scmp_arg_cmp comparisons[RULE_MAX_CONDITIONS];
    unsigned count = 0;
    for (; count < RULE_MAX_CONDITIONS && rule->conditions[count].mask; count++) {
        const struct rule_condition *condition = &rule->conditions[count];
        comparisons[count] =
            SCMP_CMP(condition->argument, SCMP_CMP_MASKED_EQ, condition->mask, condition->value);
    }
    if (part != PART_TREE)
        check(seccomp_rule_add(parts[PART_TREE], GO_TO(part), number, 0), name);
    check(
        seccomp_rule_add_array(parts[part], kinds[rule->kind].verdict, number, count, comparisons),
        name);
}

static void add_rule(scmp_filter_ctx parts[], const struct rule *rule, uint32_t architecture)
{
    for (size_t index = 0; rule->calls[index]; index++) {
        const char *name = rule->calls[index];
        int number = seccomp_syscall_resolve_name_arch(architecture, name);
        if (number == __NR_SCMP_ERROR && !rule->is_recent)
            errx(EXIT_FAILURE, "libseccomp knows no system call named \"%s\"", name);
        if (number >= 0 && rule->kind != RULE_ABSENT)
            add_call(parts, rule, name);
    }
}

static void append_part(struct program *program, scmp_filter_ctx filter)
{
    int file = memfd_create("filter", MFD_CLOEXEC);
    if (file < 0)
        err(EXIT_FAILURE, "memfd_create");
    check(seccomp_export_bpf(filter, file), "to compile");
    size_t room = (BPF_MAXINSNS - program->count) * sizeof program->steps[0];
    ssize_t size = pread(file, &program->steps[program->count], room, 0);
    if (size <= 0 || (size_t)size == room)
        errx(EXIT_FAILURE, "the filter is empty, or too long for the kernel");
    program->count += (size_t)size / sizeof program->steps[0];
    close(file);
}

/* Points the tree's placeholders for a part at the program's present end. */
static void link_part(struct program *program, enum part part)
{
    for (size_t index = 0; index < program->count; index++) {
        struct sock_filter *step = &program->steps[index];
        uint32_t distance = (uint32_t)(program->count - index - 1);
        if (step->code == BPF_RET && step->k == GO_TO(part))
            *step = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, distance);
    }
}

static void compile(struct program *program, uint32_t architecture, bool with_unix_sockets)
{
    scmp_filter_ctx parts[PART_COUNT];
    for (enum part part = 0; part < PART_COUNT; part++)
        parts[part] = start_part(part, architecture);
    for (size_t row = 0; row < filter_table_size; row++)
        if (with_unix_sockets || !filter_table[row].reaches_unix_sockets)
            add_rule(parts, &filter_table[row], architecture);
    for (enum part part = 0; part < PART_COUNT; part++) {
        link_part(program, part);
        append_part(program, parts[part]);
        seccomp_release(parts[part]);
    }
}

static void print_program(const char *prefix, const char *name, uint32_t architecture,
                          bool with_unix_sockets)
{
    struct program program = {0};
    compile(&program, architecture, with_unix_sockets);
    printf("\nstatic const struct sock_filter %s[] = {\n", name);
    for (size_t index = 0; index < program.count; index++) {
        const struct sock_filter *step = &program.steps[index];
        printf("    {0x%02x, %u, %u, 0x%08x},\n", step->code, step->jt, step->jf, step->k);
    }
    printf("};\nconst struct sock_fprog %s_%s = {%zu, (struct sock_filter *)%s};\n", prefix, name,
           program.count, name);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3)
        errx(EXIT_FAILURE, "usage: generate PREFIX [ARCHITECTURE]");
    uint32_t architecture = argc == 3 ? seccomp_arch_resolve_name(argv[2]) : seccomp_arch_native();
    if (architecture != SCMP_ARCH_X86_64 && architecture != SCMP_ARCH_AARCH64)
        errx(EXIT_FAILURE, "the table is written for x86_64 and aarch64 only");
    /* Compile the same filter whatever the build machine's kernel can do. */
    check(seccomp_api_set(3), "its API level");

    puts("/* Generated from loader/filter/table.c. */\n#include \"lib/wire/filter.h\"");
    print_program(argv[1], "standard", architecture, true);
    print_program(argv[1], "without_unix_sockets", architecture, false);
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the programs");
    return EXIT_SUCCESS;
}
