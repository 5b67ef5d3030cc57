#include "lib/wire/proxy_setup.h"

#include "lib/wire/descriptor.h"

#include <errno.h>
#include <string.h>

bool setup_send(int socket, enum setup_kind kind, const char *text, int descriptor)
{
    char code = (char)kind;
    struct iovec parts[] = {{&code, 1}, {(char *)text, strlen(text)}};

    return descriptor_send(socket, parts, 2, descriptor);
}

bool setup_receive(struct arena *arena, int socket, struct setup_record *record)
{
    char bytes[1 + SETUP_MAX_TEXT];
    int descriptor;
    const ssize_t length = descriptor_receive(socket, bytes, sizeof bytes, 0, &descriptor);

    if (length == 0)
        errno = EPIPE;
    if (length <= 0)
        return false;
    *record =
        (struct setup_record){(enum setup_kind)bytes[0],
                              arena_format(arena, "%.*s", (int)length - 1, bytes + 1), descriptor};
    return true;
}
