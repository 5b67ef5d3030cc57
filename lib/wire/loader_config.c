#include "lib/wire/loader_config.h"

#include "lib/wire/status.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct strings {
    char *next;
    const char *end;
};

static char *next_string(struct strings *strings)
{
    char *string = strings->next;

    if (string >= strings->end)
        status_die("the loader's configuration is cut short; launch again");
    strings->next += strlen(string) + 1;
    return string;
}

static char **next_list(struct strings *strings, size_t count)
{
    char **list = calloc(count + 1, sizeof *list);

    if (list == NULL)
        status_die("no memory for the loader's configuration");
    for (size_t i = 0; i < count; i++)
        list[i] = next_string(strings);
    return list;
}

void loader_config_read(struct loader_config *config)
{
    struct loader_config_header *header = &config->header;
    struct stat status;

    if (fstat(LOADER_CONFIG_DESCRIPTOR, &status) != 0 ||
        pread(LOADER_CONFIG_DESCRIPTOR, header, sizeof *header, 0) != sizeof *header)
        status_die("the loader is started only by the launcher; see launcher(1)");

    size_t size = (size_t)status.st_size - sizeof *header;
    char *bytes = calloc(1, size + 1);

    if (bytes == NULL ||
        pread(LOADER_CONFIG_DESCRIPTOR, bytes, size, sizeof *header) != (ssize_t)size)
        status_die("cannot read the loader's configuration: %m");
    close(LOADER_CONFIG_DESCRIPTOR);

    struct strings strings = {bytes + header->rule_count * sizeof(enum node_access), bytes + size};

    config->rule_accesses = (const enum node_access *)bytes;
    config->name = next_string(&strings);
    config->workdir = next_string(&strings);
    config->sha256 = next_string(&strings);
    config->rule_paths = next_list(&strings, header->rule_count);
    config->variables = next_list(&strings, header->variable_count);
    config->words = next_list(&strings, header->word_count);
}
