#include "lib/base/verdict.h"

#include "lib/base/escape.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const kind_names[VERDICT_KIND_COUNT] = {
    [VERDICT_REFUSED] = "refused", [VERDICT_UNLOADABLE] = "unloadable",
    [VERDICT_LIMIT] = "limit",     [VERDICT_FORBIDDEN] = "forbidden",
    [VERDICT_EXITED] = "exited",   [VERDICT_KILLED] = "killed",
};

const char *verdict_kind_name(enum verdict_kind kind)
{
    return kind_names[kind];
}

size_t verdict_format(const struct verdict *verdict, char line[VERDICT_LINE_SIZE])
{
    size_t length = (size_t)snprintf(line, VERDICT_LINE_SIZE, "%s %d ", kind_names[verdict->kind],
                                     verdict->exit_code);

    escape_string(line + length, VERDICT_LINE_SIZE - length - 1, verdict->text);
    length = strlen(line);
    line[length++] = '\n';
    line[length] = '\0';
    return length;
}

bool verdict_parse(const char *line, struct verdict *verdict)
{
    for (enum verdict_kind kind = 0; kind < VERDICT_KIND_COUNT; kind++) {
        size_t length = strlen(kind_names[kind]);

        if (strncmp(line, kind_names[kind], length) != 0 || line[length] != ' ')
            continue;

        char *text;
        unsigned long exit_code = strtoul(line + length, &text, 10);
        const char *newline = strchr(text, '\n');

        if (text == line + length || exit_code > UINT8_MAX || *text != ' ' || newline == NULL ||
            newline[1] != '\0')
            return false;
        *verdict = (struct verdict){.kind = kind, .exit_code = (int)exit_code};
        snprintf(verdict->text, sizeof verdict->text, "%.*s", (int)(newline - text - 1), text + 1);
        return true;
    }
    return false;
}
