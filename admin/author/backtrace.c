#include "admin/author/tracee.h"

#include "admin/cli/command.h"
#include "lib/os/file.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_FRAMES = 48
};

struct unwinding {
    Dwfl *session;
    int root; /* the jail's */
    int frame_count;
};

/* The names are paths in the jail, and no link there may lead out of it. */
static int find_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf)
{
    if (*name != '/')
        return dwfl_linux_proc_find_elf(module, context, name, base, file_name, elf);
    const struct unwinding *unwinding = *context;
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT};
    struct stat status;
    int file = (int)syscall(SYS_openat2, unwinding->root, name, &how, sizeof how);
    if (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode))
        return file;
    file_close(file);
    return -1;
}

static int give_context(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                        void *unwinding)
{
    (void)module, (void)name, (void)base;
    *context = unwinding;
    return DWARF_CB_OK;
}

static int print_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinding *unwinding = context;
    Dwarf_Addr address;
    Dwarf_Addr start = 0;
    bool is_exact;
    int line = 0;
    if (!dwfl_frame_pc(frame, &address, &is_exact))
        return DWARF_CB_ABORT;
    if (unwinding->frame_count == MOST_FRAMES) {
        command_fail("  and more");
        return DWARF_CB_ABORT;
    }
    address -= !is_exact; /* a return address may lie past the function that calls */
    Dwfl_Module *module = dwfl_addrmodule(unwinding->session, address);
    const char *function = dwfl_module_addrname(module, address);
    const char *file = dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL);
    const char *source =
        dwfl_lineinfo(dwfl_module_getsrc(module, address), NULL, &line, NULL, NULL, NULL);
    int number = unwinding->frame_count++;
    if (source)
        command_fail("  #%d %s at %s:%d", number, function ? function : "??", source, line);
    else
        command_fail("  #%d %s in %s+0x%" PRIx64, number, function ? function : "??",
                     file ? file : "", address - start);
    return DWARF_CB_OK;
}

void backtrace_print(pid_t thread, const char *occasion)
{
    /* The standard search for debugging information would also ask servers. */
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = dwfl_build_id_find_debuginfo};
    struct unwinding unwinding = {.session = dwfl_begin(&callbacks),
                                  .root = tracee_open(thread, "root", O_PATH)};
    Dwfl *session = unwinding.session;
    command_fail("the plugin %s here:", occasion);
    if (session && dwfl_linux_proc_report(session, thread) == 0 &&
        dwfl_report_end(session, NULL, NULL) == 0) {
        dwfl_getmodules(session, give_context, &unwinding, 0);
        if (dwfl_linux_proc_attach(session, thread, true) == 0)
            dwfl_getthread_frames(session, thread, print_frame, &unwinding);
    }
    if (unwinding.frame_count == 0)
        command_fail("  its stack cannot be read: %s", dwfl_errmsg(-1));
    dwfl_end(session);
    file_close(unwinding.root);
}
