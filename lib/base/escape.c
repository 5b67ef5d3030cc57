#include "lib/base/escape.h"

#include "lib/base/utf8.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    ESCAPE_LENGTH = 4
};

bool escape_is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

/* The length of the first character if it may stand as it is, or else 0. */
static size_t harmless_length(const char *bytes, size_t size, unsigned options)
{
    uint32_t point;
    size_t length = utf8_decode(bytes, size, &point);
    /* A lone carriage return would overwrite the line. */
    bool is_layout =
        point == '\n' || point == '\t' || (point == '\r' && size > 1 && bytes[1] == '\n');

    return !escape_is_control(point) || (is_layout && (options & ESCAPE_KEEP_LINES)) ? length : 0;
}

size_t escape_bytes(char *escaped, size_t room, const char *bytes, size_t size, unsigned options)
{
    size_t taken = 0;
    size_t used = 0;

    while (taken < size) {
        size_t length = harmless_length(bytes + taken, size - taken, options);
        size_t needed = length > 0 ? length : ESCAPE_LENGTH;

        if (used + needed >= room)
            break;
        if (length > 0)
            memcpy(escaped + used, bytes + taken, length);
        else
            snprintf(escaped + used, room - used, options & ESCAPE_HEX ? "\\x%02x" : "\\%03o",
                     (unsigned char)bytes[taken]);
        used += needed;
        taken += length > 0 ? length : 1;
    }
    if (room > 0)
        escaped[used] = '\0';
    return taken;
}

void escape_string(char *escaped, size_t room, const char *text)
{
    escape_bytes(escaped, room, text, strlen(text), 0);
}

bool escape_write_line(int descriptor, const char *prefix, const char *text)
{
    char line[LINE_SIZE];

    snprintf(line, sizeof line / 2, "%s", prefix);
    escape_string(line + strlen(line), sizeof line - strlen(line) - 1, text);

    size_t length = strlen(line);

    line[length++] = '\n';
    return write(descriptor, line, length) == (ssize_t)length;
}
