#include "chatserver-shim/text.h"

#include <stdarg.h>
#include <string.h>

/* The length of the well-formed, printable UTF-8 character at the start of the bytes, or 0. */
static size_t printable_length(const unsigned char *bytes, size_t size)
{
    static const uint32_t smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    if (bytes[0] < 0x80)
        return bytes[0] >= 0x20 && bytes[0] != 0x7f;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t index = 1; index < length; index++) {
        if ((bytes[index] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[index] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

static size_t layout_length(const char *bytes, size_t size)
{
    /* A lone carriage return would overwrite the line; before a newline it is harmless. */
    if (size >= 2 && bytes[0] == '\r' && bytes[1] == '\n')
        return 2;
    return bytes[0] == '\n' || bytes[0] == '\t';
}

size_t shim_escape(char *escaped, size_t room, const char *bytes, size_t size, enum shim_keep keep)
{
    size_t taken = 0;
    size_t used = 0;
    if (room == 0)
        return 0;
    while (taken < size) {
        const char *next = bytes + taken;
        size_t length = printable_length((const unsigned char *)next, size - taken);
        if (length == 0 && keep == SHIM_KEEP_LINES)
            length = layout_length(next, size - taken);
        size_t needed = length ? length : sizeof("\\xNN") - 1;
        if (used + needed >= room)
            break;
        if (length)
            memcpy(escaped + used, next, length);
        else
            snprintf(escaped + used, room - used, "\\x%02x", (unsigned char)*next);
        used += needed;
        taken += length ? length : 1;
    }
    escaped[used] = '\0';
    return taken;
}

bool shim_error(struct chatshim_error *error, enum chatshim_status status, const char *format, ...)
{
    if (!error)
        return false;
    char text[sizeof(error->message) + 8];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    *error = (struct chatshim_error){.status = status, .exit_code = -1};
    shim_escape(error->message, sizeof(error->message), text, strlen(text), SHIM_KEEP_NOTHING);
    return false;
}

bool shim_system_error(struct chatshim_error *error, const char *action)
{
    return shim_error(error, CHATSHIM_SYSTEM, "cannot %s: %m", action);
}

bool shim_memory_error(struct chatshim_error *error)
{
    return shim_error(error, CHATSHIM_SYSTEM, "out of memory");
}

bool shim_rejection(struct chatshim_error *error, const char *method, const json_t *object)
{
    int code = (int)json_integer_value(json_object_get(object, "code"));
    shim_error(error, CHATSHIM_REJECTED, "the plugin rejected %s (error %d): %s", method, code,
               shim_string(object, "message"));
    error->rpc_code = code;
    return false;
}

const char *shim_string(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

const char *chatshim_status_name(enum chatshim_status status)
{
    static const char *const names[] = {
        [CHATSHIM_OK] = "ok",
        [CHATSHIM_MISUSE] = "misuse",
        [CHATSHIM_SYSTEM] = "system",
        [CHATSHIM_REFUSED] = "refused",
        [CHATSHIM_LIMIT] = "limit",
        [CHATSHIM_FORBIDDEN] = "forbidden",
        [CHATSHIM_CRASH] = "crash",
        [CHATSHIM_PROTOCOL] = "protocol",
        [CHATSHIM_TIMEOUT] = "timeout",
        [CHATSHIM_REJECTED] = "rejected",
        [CHATSHIM_CANCELLED] = "cancelled",
        [CHATSHIM_CLOSED] = "closed",
        [CHATSHIM_BUSY] = "busy",
    };
    return (size_t)status < sizeof(names) / sizeof(*names) ? names[status] : "unknown";
}
