#include "lib/base/verdict.h"

#include "lib/base/escape.h"

#include <stdio.h>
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
