#include "lib/policy/neighbour_watch.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>
#include <unistd.h>

static int subscribe(void)
{
    const struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                       .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR |
                                                    RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE |
                                                    RTMGRP_IPV6_ROUTE};
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);

    if (kernel < 0 || bind(kernel, (const struct sockaddr *)&groups, sizeof groups) == 0)
        return kernel;
    close(kernel);
    return -1;
}

/* Empties the socket. An error counts as a change: ENOBUFS means that announcements were lost. */
static bool receive_changes(const struct neighbour_watch *watch)
{
    _Alignas(struct nlmsghdr) char buffer[NEIGHBOURS_BUFFER_SIZE];
    const struct nlmsghdr *message = (void *)buffer;
    bool has_changed = false;
    ssize_t size;

    while ((size = recv(watch->announcements, buffer, sizeof buffer, 0)) > 0)
        if (!NLMSG_OK(message, size) || neighbours_may_change(message, watch->has_unusual_routes))
            has_changed = true;
    return has_changed || errno != EAGAIN;
}

bool neighbour_watch_update(struct neighbour_watch *watch, struct problem *problem)
{
    if (watch->announcements < 0 && (watch->announcements = subscribe()) < 0)
        return neighbours_fail_closed(&watch->neighbours, problem);
    if (!receive_changes(watch) && watch->is_current)
        return true;
    arena_free(&watch->arena);
    watch->is_current =
        neighbours_survey(&watch->arena, &watch->neighbours, &watch->has_unusual_routes, problem);
    return watch->is_current;
}
