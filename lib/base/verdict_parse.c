/* The part of lib/base/verdict.h that is for the launcher's callers. */
#include "lib/base/verdict.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool verdict_parse(const char *line, struct verdict *verdict)
{
    for (enum verdict_kind kind = 0; kind < VERDICT_KIND_COUNT; kind++) {
        size_t length = strlen(verdict_kind_name(kind));

        if (strncmp(line, verdict_kind_name(kind), length) != 0 || line[length] != ' ')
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
