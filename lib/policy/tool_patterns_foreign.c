/* The part of lib/policy/tool_patterns.h that spots a pattern written in another syntax. A launch
 * needs only this part; the guard does the matching. */
#include "lib/policy/tool_patterns.h"

#include <ctype.h>
#include <string.h>

/* As JavaScript and sed write a regular expression. */
static bool is_between_slashes(const char *pattern)
{
    return pattern[0] == '/' && strlen(pattern) > 2 && pattern[strlen(pattern) - 1] == '/';
}

/* After a letter or digit, ".*" may be meant for names such as "admin.delete". */
bool tool_pattern_is_foreign(const char *pattern)
{
    for (const char *dot = pattern; (dot = strstr(dot, ".*")) != NULL; dot++)
        if (dot == pattern || ispunct((unsigned char)dot[-1]))
            return true;
    return is_between_slashes(pattern) || strpbrk(pattern, "`\\^$+(){}") != NULL;
}

const char *tool_pattern_translate(struct arena *arena, const char *pattern)
{
    char *plain = arena_allocate(arena, strlen(pattern) + 1);
    char *end = plain;

    if (is_between_slashes(pattern))
        pattern = arena_format(arena, "%.*s", (int)strlen(pattern) - 2, pattern + 1);
    for (const char *next = pattern; *next != '\0'; next++) {
        bool is_class = next[0] == '\\' && isalpha((unsigned char)next[1]);
        bool is_repeated_dot = next[0] == '.' && next[1] != '\0' && strchr("*+{", next[1]) != NULL;

        if (is_class || is_repeated_dot || strchr("*+{", *next) != NULL) {
            if (end == plain || end[-1] != '*')
                *end++ = '*';
            next += *next == '{' && strchr(next, '}') != NULL ? strchr(next, '}') - next : is_class;
        } else if (strchr("`\\^$()}", *next) == NULL) {
            *end++ = *next;
        }
    }
    return plain;
}
