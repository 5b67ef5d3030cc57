/* Inside the parser: unwinds a stopped thread with libdw, from its registers, memory and files. */
#include "admin/author/tracee.h"
#include "admin/parser/backtrace.h"
#include "admin/parser/tasks.h"
#include "lib/base/strings.h"
#include "lib/os/file.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/user.h>

#define VDSO "[vdso]"

struct unwinding {
    struct arena arena;
    Dwfl *session;
    pid_t thread;
    struct user_regs_struct registers;
    int frame_count;
};

static int jail_root = -1;

int task_backtrace_open_root(const char *thread)
{
    jail_root = tracee_open((pid_t)strtol(thread, NULL, 10), "root", O_PATH);
    return jail_root;
}

/* The names are paths in the jail, and Landlock stops a link that leads to any private file
 * outside. */
static int find_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf)
{
    struct stat status;
    Dwarf_Addr end;

    (void)context, (void)file_name;
    if (strcmp(name, VDSO) == 0) {
        dwfl_module_info(module, NULL, NULL, &end, NULL, NULL, NULL, NULL);

        char *image = malloc(end - base); /* libelf uses it until this process ends */

        if (image != NULL && pread(STDIN_FILENO, image, end - base, (off_t)base) > 0)
            *elf = elf_memory(image, end - base);
        else
            free(image);
        return -1;
    }

    int file =
        openat(jail_root, name + strspn(name, "/"), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode))
        return file;
    file_close(file);
    return -1;
}

/* libdw reports the mapped files. The kernel's own library, the vDSO, has no file. */
static bool report_modules(struct unwinding *unwinding, struct message *maps)
{
    const struct list lines = string_split(&unwinding->arena, maps->bytes, "\n");
    FILE *stream = fmemopen(maps->bytes, maps->size, "r");

    if (stream == NULL || dwfl_linux_proc_maps_report(unwinding->session, stream) != 0)
        return false;
    for (size_t index = 0; index < lines.count; index++) {
        char *dash;
        Dwarf_Addr start = strtoull(lines.items[index], &dash, 16);

        if (string_ends_with(lines.items[index], " " VDSO))
            dwfl_report_module(unwinding->session, VDSO, start, strtoull(dash + 1, NULL, 16));
    }
    return dwfl_report_end(unwinding->session, NULL, NULL) == 0;
}

static pid_t next_thread(Dwfl *session, void *context, void **thread_context)
{
    bool is_first = *thread_context == NULL;

    (void)session;
    *thread_context = context;
    return is_first ? ((const struct unwinding *)context)->thread : 0;
}

static bool read_memory(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    (void)session, (void)context;
    return pread(STDIN_FILENO, word, sizeof *word, (off_t)address) == sizeof *word;
}

/* Gives libdw the registers in the order of the processor's DWARF numbers. */
static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const struct user_regs_struct *saved = &((const struct unwinding *)context)->registers;
#if defined(__x86_64__)
    const Dwarf_Word words[] = {saved->rax, saved->rdx, saved->rcx, saved->rbx, saved->rsi,
                                saved->rdi, saved->rbp, saved->rsp, saved->r8,  saved->r9,
                                saved->r10, saved->r11, saved->r12, saved->r13, saved->r14,
                                saved->r15, saved->rip};

    dwfl_thread_state_register_pc(thread, saved->rip);
#elif defined(__aarch64__)
    Dwarf_Word words[COUNT(saved->regs) + 1];

    memcpy(words, saved->regs, sizeof saved->regs);
    words[COUNT(saved->regs)] = saved->sp;
    dwfl_thread_state_register_pc(thread, saved->pc);
#endif
    return dwfl_thread_state_registers(thread, 0, COUNT(words), words);
}

static int send_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinding *unwinding = context;
    Dwarf_Addr address;
    Dwarf_Addr start = 0;
    bool is_exact;
    int line = 0;

    if (!dwfl_frame_pc(frame, &address, &is_exact))
        return DWARF_CB_ABORT;
    if (unwinding->frame_count == BACKTRACE_MAX_FRAMES) {
        message_send_text(PARSER_CHANNEL, MESSAGE_FRAME, "and more");
        return DWARF_CB_ABORT;
    }
    address -= !is_exact; /* a return address may lie past the function that calls */

    Dwfl_Module *module = dwfl_addrmodule(unwinding->session, address);
    const char *function = dwfl_module_addrname(module, address);
    const char *file = dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL);
    const char *source =
        dwfl_lineinfo(dwfl_module_getsrc(module, address), NULL, &line, NULL, NULL, NULL);
    const char *place = source != NULL ? arena_format(&unwinding->arena, "at %s:%d", source, line)
                                       : arena_format(&unwinding->arena, "in %s+0x%" PRIx64,
                                                      file ? file : "", address - start);

    message_send_text(PARSER_CHANNEL, MESSAGE_FRAME,
                      arena_format(&unwinding->arena, "#%d %s %s", unwinding->frame_count++,
                                   function != NULL ? function : "??", place));
    return DWARF_CB_OK;
}

void task_backtrace(const char *thread)
{
    /* The standard search for debugging information would also ask servers. */
    static const Dwfl_Callbacks files = {.find_elf = find_elf,
                                         .find_debuginfo = dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks state = {.next_thread = next_thread,
                                                .memory_read = read_memory,
                                                .set_initial_registers = set_registers};
    struct unwinding unwinding = {.session = dwfl_begin(&files),
                                  .thread = (pid_t)strtol(thread, NULL, 10)};
    struct message maps;
    struct message registers;

    if (!message_receive(PARSER_CHANNEL, INT64_MAX, &maps) ||
        !message_receive(PARSER_CHANNEL, INT64_MAX, &registers) ||
        registers.size != sizeof unwinding.registers)
        return;
    memcpy(&unwinding.registers, registers.bytes, registers.size);
    if (unwinding.session != NULL && report_modules(&unwinding, &maps) &&
        dwfl_attach_state(unwinding.session, NULL, unwinding.thread, &state, &unwinding))
        dwfl_getthread_frames(unwinding.session, unwinding.thread, send_frame, &unwinding);
    if (unwinding.frame_count == 0)
        message_send_text(
            PARSER_CHANNEL, MESSAGE_FRAME,
            arena_format(&unwinding.arena, "its stack cannot be read: %s", dwfl_errmsg(-1)));
    message_send_text(PARSER_CHANNEL, MESSAGE_FRAME, "");
}
