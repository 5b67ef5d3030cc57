#include "admin/store/library_check.h"

#include "lib/base/strings.h"
#include "lib/os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENTRY_POINT "mcp_main"

enum {
    MAX_DYNAMIC_ENTRIES = 1024
};

/* This program's own header, from the linker. */
extern const ElfW(Ehdr) __ehdr_start;

struct library {
    int descriptor;
    uint64_t size;
    ElfW(Ehdr) header;
};

static bool holds(const struct library *library, uint64_t offset, uint64_t size)
{
    return offset <= library->size && size <= library->size - offset;
}

static bool read_at(const struct library *library, uint64_t offset, void *bytes, size_t size)
{
    return holds(library, offset, size) &&
           pread(library->descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(const struct library *library, size_t index, ElfW(Shdr) * section)
{
    return read_at(library, library->header.e_shoff + index * sizeof *section, section,
                   sizeof *section);
}

static bool is_whole(const struct library *library)
{
    const ElfW(Ehdr) *header = &library->header;
    ElfW(Phdr) segment;

    for (size_t index = 0; index < header->e_phnum; index++)
        if (!read_at(library, header->e_phoff + index * sizeof segment, &segment, sizeof segment) ||
            !holds(library, segment.p_offset, segment.p_filesz))
            return false;
    return holds(library, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)));
}

static bool defines_entry_point(const struct library *library, const ElfW(Shdr) * symbols)
{
    char name[sizeof ENTRY_POINT];
    ElfW(Shdr) names;
    ElfW(Sym) symbol;

    if (!read_section(library, symbols->sh_link, &names))
        return false;
    for (uint64_t offset = 0; offset < symbols->sh_size &&
                              read_at(library, symbols->sh_offset + offset, &symbol, sizeof symbol);
         offset += sizeof symbol)
        if (symbol.st_shndx != SHN_UNDEF &&
            read_at(library, names.sh_offset + symbol.st_name, name, sizeof name) &&
            memcmp(name, ENTRY_POINT, sizeof name) == 0)
            return true;
    return false;
}

/* Loading needs no sections, so a library that was stripped of them is left to the loader. */
static bool exports_entry_point(const struct library *library)
{
    ElfW(Shdr) section;

    for (size_t index = 0; index < library->header.e_shnum; index++)
        if (read_section(library, index, &section) && section.sh_type == SHT_DYNSYM)
            return defines_entry_point(library, &section);
    return library->header.e_shnum == 0;
}

static const char *find_fault_in_header(struct library *library)
{
    ElfW(Ehdr) *header = &library->header;

    if (!read_at(library, 0, header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return "is not a shared library; for a script or a program, add its folder and give the "
               "command after --";
    if (header->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header->e_machine != __ehdr_start.e_machine)
        return "was built for another kind of processor; build it for this one";
    if (header->e_type != ET_DYN)
        return "is not a shared library; link it with -shared -fPIC";
    return NULL;
}

static const char *find_fault(struct library *library)
{
    const char *fault = find_fault_in_header(library);

    if (fault != NULL)
        return fault;
    if (!is_whole(library))
        return "is cut short; copy or build it again";
    if (!exports_entry_point(library))
        return "does not export " ENTRY_POINT "; define it, in C++ as extern \"C\"";
    return NULL;
}

static struct library open_library(const char *path)
{
    struct library library = {.descriptor =
                                  open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    struct stat status;

    if (library.descriptor >= 0 && fstat(library.descriptor, &status) == 0 &&
        S_ISREG(status.st_mode))
        library.size = (uint64_t)status.st_size;
    return library;
}

int library_open(const char *path, struct problem *problem)
{
    struct library library = open_library(path);

    if (library.descriptor < 0) {
        problem_set(problem, "cannot read %s: %m", path);
        return -1;
    }

    const char *fault = find_fault(&library);

    if (fault == NULL)
        return library.descriptor;
    file_close(library.descriptor);
    problem_set(problem, "%s %s", path, fault);
    return -1;
}

bool library_check(const char *path, struct problem *problem)
{
    int descriptor = library_open(path, problem);

    file_close(descriptor);
    return descriptor >= 0;
}

static const char *read_name(struct arena *arena, const struct library *library, uint64_t offset)
{
    char name[PATH_MAX] = "";

    if (!holds(library, offset, 1) ||
        pread(library->descriptor, name, sizeof name - 1, (off_t)offset) < 0)
        return "";
    return arena_format(arena, "%s", name);
}

static void read_dynamic_section(struct arena *arena, const struct library *library,
                                 const ElfW(Shdr) * section, struct library_links *links)
{
    const char *old_path = NULL;
    const char *path = NULL;
    ElfW(Shdr) names;
    ElfW(Dyn) entry;

    if (!read_section(library, section->sh_link, &names))
        return;
    for (size_t index = 0; index < MAX_DYNAMIC_ENTRIES; index++) {
        if (!read_at(library, section->sh_offset + index * sizeof entry, &entry, sizeof entry) ||
            entry.d_tag == DT_NULL)
            break;

        uint64_t name = names.sh_offset + entry.d_un.d_val;

        if (entry.d_tag == DT_NEEDED)
            list_append(arena, &links->needed, read_name(arena, library, name));
        else if (entry.d_tag == DT_RUNPATH)
            path = read_name(arena, library, name);
        else if (entry.d_tag == DT_RPATH)
            old_path = read_name(arena, library, name);
    }
    links->hands_folders_on = path == NULL;
    if (path != NULL || old_path != NULL)
        links->folders = string_split(arena, path != NULL ? path : old_path, ":");
}

bool library_read_links(struct arena *arena, const char *path, struct library_links *links)
{
    struct library library = open_library(path);
    bool is_usable = library.descriptor >= 0 && find_fault_in_header(&library) == NULL;
    ElfW(Shdr) section;

    *links = (struct library_links){.hands_folders_on = true};
    for (size_t index = 0; is_usable && index < library.header.e_shnum; index++) {
        if (read_section(&library, index, &section) && section.sh_type == SHT_DYNAMIC) {
            read_dynamic_section(arena, &library, &section, links);
            break;
        }
    }
    file_close(library.descriptor);
    return is_usable;
}
