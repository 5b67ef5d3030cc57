#include "lib/wire/proxy_setup.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool setup_send(int socket, enum setup_kind kind, const char *text, int descriptor)
{
    char code = (char)kind;
    struct iovec parts[] = {{&code, 1}, {(char *)text, strlen(text)}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    union control control = {.bytes = {0}};
    if (descriptor >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
}

bool setup_receive(struct arena *arena, int socket, struct setup_record *record)
{
    char bytes[1 + SETUP_MAX_TEXT];
    union control control;
    struct iovec part = {bytes, sizeof bytes};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    const ssize_t length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (length < 0)
        return false;
    if (length == 0 || (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))) {
        errno = length == 0 ? EPIPE : EMSGSIZE;
        return false;
    }
    *record = (struct setup_record){(enum setup_kind)bytes[0],
                                    arena_format(arena, "%.*s", (int)length - 1, bytes + 1), -1};
    if (CMSG_FIRSTHDR(&message))
        memcpy(&record->descriptor, CMSG_DATA(&control.header), sizeof record->descriptor);
    return true;
}
