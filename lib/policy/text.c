#include "lib/policy/text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

bool text_read(struct arena *arena, int descriptor, const char *path, struct text *text,
               struct problem *problem)
{
    struct stat status;

    if (fstat(descriptor, &status) != 0)
        return problem_set(problem, "cannot read %s: %m", path);
    if (status.st_size > TEXT_MAX_FILE)
        return problem_set(problem, "%s is larger than the limit of 1 MiB; shorten it", path);

    size_t size = (size_t)status.st_size;
    char *bytes = arena_allocate(arena, size + 1);

    if (pread(descriptor, bytes, size, 0) != status.st_size)
        return problem_set(problem, "cannot read all of %s; check the disk and try again", path);
    if (strlen(bytes) != size)
        return problem_set(problem, "%s:1: the file is UTF-16 or holds NUL bytes; save it as UTF-8",
                           path);
    if (strncmp(bytes, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        bytes += strlen(BYTE_ORDER_MARK);
    *text = (struct text){.path = path, .rest = bytes};
    return true;
}

bool text_next_line(struct text *text, char **line, struct problem *problem)
{
    *line = NULL;
    if (*text->rest == '\0')
        return true;

    char *start = text->rest;
    size_t length = strcspn(start, "\r\n");

    text->line++;
    if (length > TEXT_MAX_LINE)
        return problem_set(problem, "%s:%u: the line is longer than the limit of %d bytes",
                           text->path, text->line, TEXT_MAX_LINE);
    text->rest += length;
    if (*text->rest == '\r')
        text->rest++;
    if (*text->rest == '\n')
        text->rest++;
    start[length] = '\0';
    *line = text_trim(start);
    return true;
}

size_t text_blank_length(const char *string)
{
    if (strncmp(string, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0)
        return strlen(NO_BREAK_SPACE);
    return *string == ' ' || *string == '\t';
}

char *text_trim(char *string)
{
    while (text_blank_length(string) > 0)
        string += text_blank_length(string);

    char *end = string;

    for (char *next = string; *next != '\0';) {
        size_t blank = text_blank_length(next);

        next += blank > 0 ? blank : 1;
        if (blank == 0)
            end = next;
    }
    *end = '\0';
    return string;
}

bool text_is_quoted(const char *string)
{
    return (string[0] == '"' || string[0] == '\'') &&
           strchr(string + 1, string[0]) == string + strlen(string) - 1;
}

const char *text_unquote(struct arena *arena, const char *string)
{
    if (!text_is_quoted(string))
        return string;
    return arena_format(arena, "%.*s", (int)strlen(string) - 2, string + 1);
}
