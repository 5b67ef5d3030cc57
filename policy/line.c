#include "policy/line.h"

#include "policy/utf8.h"

#include <bsd/string.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* C0 and C1 controls, and the Unicode characters that break a line or turn its direction. */
static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

void line_escape(char *escaped, size_t size, const char *text)
{
    size_t used = 0;

    while (*text != '\0' && used + sizeof "\\000" <= size) {
        uint32_t point;
        size_t length = utf8_decode(text, &point);

        if (length == 0 || is_control(point)) {
            used += (size_t)snprintf(escaped + used, size - used, "\\%03o", (unsigned char)*text++);
        } else {
            memcpy(escaped + used, text, length);
            used += length;
            text += length;
        }
    }
    escaped[used] = '\0';
}

bool line_write(int descriptor, const char *prefix, const char *text)
{
    char line[LINE_SIZE];

    strlcpy(line, prefix, sizeof line / 2);
    line_escape(line + strlen(line), sizeof line - strlen(line) - 1, text);
    strlcat(line, "\n", sizeof line);
    return write(descriptor, line, strlen(line)) == (ssize_t)strlen(line);
}
