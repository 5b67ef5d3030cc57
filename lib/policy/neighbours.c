/* A neighbour is an address that the host reaches without a router. Three things say so:
 *
 *   an address of the host's   the rest of its network, and its peer on a point-to-point link
 *   a route with no gateway    its destination, in any routing table
 *   a route marked `onlink`    its gateway
 *
 * A route into a tunnel has no gateway wherever it leads, and VPNs send the whole internet that
 * way. So a tunnel's routes do not count, and neither does any range too wide to be one link. */
#include "lib/policy/neighbours.h"

#include "lib/policy/reach.h"
#include "lib/policy/runtime.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WIDEST_IPV4_LINK = 8,
    WIDEST_IPV6_LINK = 16,
    NETLINK_BUFFER_SIZE = 8192, /* the kernel fills a dump's datagrams to the reader's size */
};

struct neighbour_search {
    struct arena *arena;
    struct ifaddrs *interfaces;
    struct ranges found;
};

struct kernel_route {
    struct range range; /* the neighbours that it shows */
    int device;
    bool is_gateway;
};

static size_t address_size(int family)
{
    return family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static bool covers(const struct range *outer, const struct range *inner)
{
    return outer->prefix <= inner->prefix && range_contains(outer, inner->family, inner->address);
}

static void append(struct neighbour_search *search, struct range range)
{
    struct ranges *found = &search->found;

    found->items = arena_make_room(search->arena, found->items, found->count, sizeof range);
    found->items[found->count++] = range;
}

static const uint8_t *bytes_of(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr;
    return ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
}

static bool is_one_own_address(const struct neighbour_search *search, const struct range *range)
{
    if (range->prefix < 8 * address_size(range->family))
        return false;
    for (const struct ifaddrs *each = search->interfaces; each != NULL; each = each->ifa_next)
        if (each->ifa_addr != NULL && each->ifa_addr->sa_family == range->family &&
            range_contains(range, range->family, bytes_of(each->ifa_addr)))
            return true;
    return false;
}

/* Ranges that the fixed rules reject are left out, so that the list stays the same while containers
 * and their private networks come and go. */
static void add_range(struct neighbour_search *search, struct range range)
{
    if (range.prefix < (range.family == AF_INET ? WIDEST_IPV4_LINK : WIDEST_IPV6_LINK) ||
        is_one_own_address(search, &range))
        return;
    for (unsigned bit = range.prefix; bit < 8 * sizeof range.address; bit++)
        range.address[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    for (size_t i = 0; i < reach_range_count; i++)
        if (covers(&reach_ranges[i].range, &range))
            return;
    append(search, range);
    if (range.family == AF_INET)
        append(search, reach_under_nat64(&range));
}

static void add_network(struct neighbour_search *search, const struct sockaddr *address,
                        const struct sockaddr *mask)
{
    struct range range = {.family = address->sa_family};

    memcpy(range.address, bytes_of(address), address_size(range.family));
    for (size_t i = 0; i < address_size(range.family); i++)
        range.prefix += (unsigned)__builtin_popcount(bytes_of(mask)[i]);
    add_range(search, range);
}

static void add_interface_networks(struct neighbour_search *search)
{
    for (const struct ifaddrs *each = search->interfaces; each != NULL; each = each->ifa_next) {
        int family = each->ifa_addr == NULL ? AF_UNSPEC : each->ifa_addr->sa_family;

        if ((family != AF_INET && family != AF_INET6) || (each->ifa_flags & IFF_LOOPBACK))
            continue;
        add_network(search, each->ifa_addr, each->ifa_netmask);
        if ((each->ifa_flags & IFF_POINTOPOINT) && each->ifa_dstaddr != NULL)
            add_network(search, each->ifa_dstaddr, each->ifa_netmask);
    }
}

/* getifaddrs gives each device one entry with its hardware address, unless it has none, as most
 * tunnels do. A device that came later is missing too, but its coming is announced. */
static bool is_shared_link(const struct neighbour_search *search, int device)
{
    for (const struct ifaddrs *each = search->interfaces; each != NULL; each = each->ifa_next)
        if (each->ifa_addr != NULL && each->ifa_addr->sa_family == AF_PACKET &&
            ((const struct sockaddr_ll *)each->ifa_addr)->sll_ifindex == device)
            return (each->ifa_flags & (IFF_LOOPBACK | IFF_POINTOPOINT | IFF_NOARP)) == 0;
    return false;
}

/* False if the route says nothing about neighbours. */
static bool parse_route(const struct nlmsghdr *message, struct kernel_route *route)
{
    const struct rtmsg *head = NLMSG_DATA(message);
    size_t size = address_size(head->rtm_family);
    ssize_t left = (ssize_t)RTM_PAYLOAD(message);
    const void *gateway = NULL;

    if ((head->rtm_family != AF_INET && head->rtm_family != AF_INET6) ||
        head->rtm_type != RTN_UNICAST || (head->rtm_flags & RTM_F_CLONED))
        return false;
    *route =
        (struct kernel_route){.range = {.family = head->rtm_family, .prefix = head->rtm_dst_len}};
    for (const struct rtattr *at = RTM_RTA(head); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
        if (at->rta_type == RTA_VIA) /* a gateway of the other family */
            return false;
        if (at->rta_type == RTA_GATEWAY)
            gateway = RTA_DATA(at);
        if (at->rta_type == RTA_DST)
            memcpy(route->range.address, RTA_DATA(at), size);
        if (at->rta_type == RTA_OIF)
            memcpy(&route->device, RTA_DATA(at), sizeof route->device);
    }
    if (gateway == NULL)
        return route->device != 0;
    memcpy(route->range.address, gateway, size);
    route->range.prefix = 8 * (unsigned)size;
    route->is_gateway = true;
    return (head->rtm_flags & RTNH_F_ONLINK) != 0;
}

static bool receive_routes(struct neighbour_search *search, int kernel)
{
    _Alignas(struct nlmsghdr) char buffer[NETLINK_BUFFER_SIZE];
    struct kernel_route route;
    ssize_t left;

    while ((left = TEMP_FAILURE_RETRY(recv(kernel, buffer, sizeof buffer, 0))) > 0)
        for (const struct nlmsghdr *at = (void *)buffer; NLMSG_OK(at, left);
             at = NLMSG_NEXT(at, left)) {
            /* Both begin with 0 or a negative errno. */
            if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR) {
                errno = -*(const int *)NLMSG_DATA(at);
                return errno == 0;
            }
            if (parse_route(at, &route) &&
                (route.is_gateway || is_shared_link(search, route.device)))
                add_range(search, route.range);
        }
    return false;
}

static bool add_routes(struct neighbour_search *search)
{
    const struct {
        struct nlmsghdr head;
        struct rtmsg all_families;
    } request = {.head = {.nlmsg_len = sizeof request,
                          .nlmsg_type = RTM_GETROUTE,
                          .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (kernel < 0)
        return false;

    bool is_read = send(kernel, &request, sizeof request, 0) > 0 && receive_routes(search, kernel);

    close(kernel);
    return is_read;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *one = left;
    const struct range *other = right;
    int order = memcmp(one->address, other->address, sizeof one->address);

    if (one->family != other->family)
        return one->family - other->family;
    return order != 0 ? order : (int)one->prefix - (int)other->prefix;
}

static struct ranges keep_widest(struct ranges all)
{
    struct ranges kept = {all.items, 0};

    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, compare_ranges);
    for (size_t i = 0; i < all.count; i++)
        if (kept.count == 0 || !covers(&kept.items[kept.count - 1], &all.items[i]))
            kept.items[kept.count++] = all.items[i];
    return kept;
}

static bool fail_closed(struct ranges *neighbours, struct problem *problem)
{
    static struct range everything[] = {{.family = AF_INET}, {.family = AF_INET6}};

    *neighbours = (struct ranges){everything, COUNT(everything)};
    return problem_set(
        problem,
        "cannot read this host's addresses and routes: %m; allow this process netlink sockets");
}

bool neighbours_read(struct arena *arena, struct ranges *neighbours, struct problem *problem)
{
    struct neighbour_search search = {.arena = arena};

    if (getifaddrs(&search.interfaces) != 0)
        return fail_closed(neighbours, problem);
    add_interface_networks(&search);

    bool is_read = add_routes(&search) || fail_closed(neighbours, problem);

    freeifaddrs(search.interfaces);
    if (is_read)
        *neighbours = keep_widest(search.found);
    return is_read;
}

const char *neighbours_format(struct arena *arena, const struct ranges *neighbours)
{
    char *text = arena_allocate(arena, neighbours->count * RANGE_TEXT_SIZE + 1);
    char *end = text;

    for (size_t i = 0; i < neighbours->count; i++) {
        range_format(&neighbours->items[i], end);
        end = stpcpy(end + strlen(end), "\n");
    }
    return text;
}

bool neighbours_differ_from_applied(const struct ranges *neighbours)
{
    struct arena arena = {0};
    const char *text = neighbours_format(&arena, neighbours);
    size_t length = strlen(text);
    char *applied = arena_allocate(&arena, length + 1);
    FILE *file = fopen(runtime_path(&arena, NEIGHBOURS_FILE), "re");
    bool differ = file != NULL && (fread(applied, 1, length + 1, file) != length ||
                                   memcmp(applied, text, length) != 0);

    if (file != NULL)
        fclose(file);
    arena_free(&arena);
    return differ;
}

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

/* Empties the socket. Routes through a gateway are ignored, since a router's change all the time.
 * An error counts as a change: ENOBUFS means that announcements were lost. */
static bool receive_changes(int kernel)
{
    _Alignas(struct nlmsghdr) char buffer[NETLINK_BUFFER_SIZE];
    const struct nlmsghdr *message = (void *)buffer;
    struct kernel_route route;
    bool has_changed = false;
    ssize_t size;

    while ((size = recv(kernel, buffer, sizeof buffer, 0)) > 0)
        if (!NLMSG_OK(message, size) ||
            (message->nlmsg_type != RTM_NEWROUTE && message->nlmsg_type != RTM_DELROUTE) ||
            parse_route(message, &route))
            has_changed = true;
    return has_changed || errno != EAGAIN;
}

bool neighbour_watch_update(struct neighbour_watch *watch, struct problem *problem)
{
    if (watch->announcements < 0 && (watch->announcements = subscribe()) < 0)
        return fail_closed(&watch->neighbours, problem);
    if (!receive_changes(watch->announcements) && watch->is_current)
        return true;
    arena_free(&watch->arena);
    watch->is_current = neighbours_read(&watch->arena, &watch->neighbours, problem);
    return watch->is_current;
}
