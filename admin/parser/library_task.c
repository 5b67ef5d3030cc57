/* Inside the parser: reads the library on stdin with libelf. */
#include "admin/parser/library.h"
#include "admin/parser/tasks.h"

#include <gelf.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>

/* This program's own header, from the linker. */
extern const ElfW(Ehdr) __ehdr_start;

/* The content of the first section of that type, or NULL. */
static Elf_Data *find_section(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section))
        if (gelf_getshdr(section, header) != NULL && header->sh_type == type)
            return elf_getdata(section, NULL);
    return NULL;
}

static bool is_in_file(uint64_t offset, uint64_t size)
{
    struct stat file;

    return fstat(STDIN_FILENO, &file) == 0 && offset <= (uint64_t)file.st_size &&
           size <= (uint64_t)file.st_size - offset;
}

static bool is_whole(Elf *elf, const GElf_Ehdr *header)
{
    GElf_Phdr segment;

    for (int index = 0; index < header->e_phnum; index++)
        if (gelf_getphdr(elf, index, &segment) == NULL ||
            !is_in_file(segment.p_offset, segment.p_filesz))
            return false;
    return is_in_file(header->e_shoff, header->e_shnum * sizeof(GElf_Shdr));
}

static bool exports_entry_point(Elf *elf)
{
    GElf_Shdr section;
    Elf_Data *symbols = find_section(elf, SHT_DYNSYM, &section);
    GElf_Sym symbol;

    for (int index = 0; symbols != NULL && gelf_getsym(symbols, index, &symbol) != NULL; index++) {
        const char *name = elf_strptr(elf, section.sh_link, symbol.st_name);

        if (symbol.st_shndx != SHN_UNDEF && name != NULL && strcmp(name, LIBRARY_ENTRY_POINT) == 0)
            return true;
    }
    return false;
}

static enum library_fault find_fault(Elf *elf)
{
    GElf_Ehdr header;

    if (gelf_getehdr(elf, &header) == NULL)
        return LIBRARY_NOT_ELF;
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_machine != __ehdr_start.e_machine)
        return LIBRARY_OTHER_PROCESSOR;
    if (header.e_type != ET_DYN)
        return LIBRARY_NOT_SHARED;
    if (!is_whole(elf, &header))
        return LIBRARY_CUT_SHORT;
    /* Loading needs no sections, so a library that was stripped of them is left to the loader. */
    return header.e_shnum == 0 || exports_entry_point(elf) ? LIBRARY_NO_FAULT
                                                           : LIBRARY_NO_ENTRY_POINT;
}

static void send_dynamic_entries(Elf *elf)
{
    static const struct {
        GElf_Sxword tag;
        uint32_t kind;
    } wanted[] = {
        {DT_NEEDED, MESSAGE_NEEDED}, {DT_RUNPATH, MESSAGE_RUNPATH}, {DT_RPATH, MESSAGE_RPATH}};
    GElf_Shdr section;
    Elf_Data *entries = find_section(elf, SHT_DYNAMIC, &section);
    GElf_Dyn entry;

    for (int index = 0; entries != NULL && index < LIBRARY_MAX_ENTRIES; index++) {
        if (gelf_getdyn(entries, index, &entry) == NULL || entry.d_tag == DT_NULL)
            return;

        const char *text = elf_strptr(elf, section.sh_link, entry.d_un.d_val);

        for (size_t row = 0; text != NULL && row < COUNT(wanted); row++)
            if (entry.d_tag == wanted[row].tag)
                message_send(PARSER_CHANNEL, wanted[row].kind, text, strnlen(text, PATH_MAX - 1));
    }
}

void task_library(const char *unused)
{
    (void)unused;
    elf_version(EV_CURRENT);

    Elf *elf = elf_begin(STDIN_FILENO, ELF_C_READ, NULL);
    uint8_t fault = (uint8_t)find_fault(elf);

    if (fault >= LIBRARY_CUT_SHORT)
        send_dynamic_entries(elf);
    message_send(PARSER_CHANNEL, MESSAGE_LIBRARY_FAULT, &fault, sizeof fault);
    elf_end(elf);
}
