/* The part of lib/policy/text.h that the setuid program does not link. */
#include "lib/base/utf8.h"
#include "lib/policy/text.h"

#include <string.h>

bool text_is_plain(const char *string)
{
    while (*string != '\0') {
        uint32_t point;
        size_t length = utf8_decode(string, strnlen(string, UTF8_LONGEST), &point);

        if (length == 0 || (point < ' ' && point != '\t'))
            return false;
        string += length;
    }
    return true;
}
