#include "gateway/monitor_request.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union attachment {
    struct cmsghdr header;
    char room[CMSG_SPACE(START_DESCRIPTORS * sizeof(int))];
};

bool monitor_request_send(int channel, const void *message, size_t size, const int *descriptors,
                          size_t count)
{
    union attachment attachment = {.room = {0}};
    struct iovec bytes = {(void *)message, size};
    struct msghdr packet = {.msg_iov = &bytes, .msg_iovlen = 1};

    if (count > 0) {
        attachment.header.cmsg_level = SOL_SOCKET;
        attachment.header.cmsg_type = SCM_RIGHTS;
        attachment.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        memcpy(attachment.room + CMSG_LEN(0), descriptors, count * sizeof(int));
        packet.msg_control = &attachment;
        packet.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &packet, MSG_NOSIGNAL)) == (ssize_t)size;
}

ssize_t monitor_request_receive(int channel, void *message, size_t size, int *descriptors,
                                size_t count)
{
    union attachment attachment = {.room = {0}};
    struct iovec bytes = {message, size};
    /* The kernel closes the descriptors for which there is no room. */
    struct msghdr packet = {.msg_iov = &bytes,
                            .msg_iovlen = 1,
                            .msg_control = &attachment,
                            .msg_controllen = CMSG_LEN(count * sizeof(int))};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(channel, &packet, MSG_CMSG_CLOEXEC));

    for (size_t i = 0; i < count; i++)
        descriptors[i] = -1;
    if (received >= 0 && packet.msg_controllen > 0 && attachment.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptors, attachment.room + CMSG_LEN(0),
               attachment.header.cmsg_len - CMSG_LEN(0));
    return received;
}
