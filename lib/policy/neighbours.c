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
#include <net/if_arp.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct neighbour_search {
    struct arena *arena;
    struct ifaddrs *interfaces;
    struct ranges found;
    bool has_unusual_routes; /* see struct neighbour_watch */
};

enum route_kind {
    ROUTE_IRRELEVANT,     /* it leads through an ordinary gateway, or nowhere */
    ROUTE_DIRECT,         /* it has no gateway; the range is its destination */
    ROUTE_ONLINK_GATEWAY, /* the range is its gateway */
    ROUTE_INTRICATE,      /* it has several next hops, or one of the other family */
};

struct kernel_route {
    struct range range;
    int device;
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

static bool is_one_own_address(const struct neighbour_search *search, const struct range *range)
{
    if (range->prefix < 8 * address_size(range->family))
        return false;
    for (const struct ifaddrs *each = search->interfaces; each != NULL; each = each->ifa_next)
        if (each->ifa_addr != NULL && each->ifa_addr->sa_family == range->family &&
            range_contains(range, range->family,
                           link_network_of(each->ifa_addr, each->ifa_netmask).address))
            return true;
    return false;
}

/* Ranges that the fixed rules reject are left out, so that the list stays the same while containers
 * and their private networks come and go. */
static bool is_rejected_anyway(const struct neighbour_search *search, const struct range *range)
{
    for (size_t i = 0; i < reach_range_count; i++)
        if (covers(&reach_ranges[i].range, range))
            return true;
    return is_one_own_address(search, range);
}

static void add_range(struct neighbour_search *search, struct range range)
{
    for (unsigned bit = range.prefix; bit < 8 * sizeof range.address; bit++)
        range.address[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    if (link_network_is_too_wide(&range) || is_rejected_anyway(search, &range))
        return;
    append(search, range);
    if (range.family == AF_INET)
        append(search, reach_under_nat64(&range));
}

static void add_interface_networks(struct neighbour_search *search)
{
    for (const struct ifaddrs *each = search->interfaces; each != NULL; each = each->ifa_next) {
        int family = each->ifa_addr == NULL ? AF_UNSPEC : each->ifa_addr->sa_family;

        if ((family != AF_INET && family != AF_INET6) || (each->ifa_flags & IFF_LOOPBACK))
            continue;
        add_range(search, link_network_of(each->ifa_addr, each->ifa_netmask));
        if ((each->ifa_flags & IFF_POINTOPOINT) && each->ifa_dstaddr != NULL)
            add_range(search, link_network_of(each->ifa_dstaddr, each->ifa_netmask));
    }
}

/* getifaddrs gives each device one entry with its hardware address, unless it has none, as most
 * tunnels do. A device that came later is missing too, but its coming is announced. */
static void add_direct_route(struct neighbour_search *search, const struct kernel_route *route)
{
    for (const struct ifaddrs *each = search->interfaces; each != NULL; each = each->ifa_next) {
        const struct sockaddr_ll *device = (const struct sockaddr_ll *)each->ifa_addr;

        if (device == NULL || device->sll_family != AF_PACKET ||
            device->sll_ifindex != route->device)
            continue;
        if (!(each->ifa_flags & (IFF_LOOPBACK | IFF_POINTOPOINT | IFF_NOARP)) &&
            !link_network_is_too_wide(&route->range))
            add_range(search, route->range);
        else if (device->sll_hatype == ARPHRD_ETHER && !is_rejected_anyway(search, &route->range))
            search->has_unusual_routes = true;
        return;
    }
}

static enum route_kind parse_route(const struct nlmsghdr *message, struct kernel_route *route)
{
    const struct rtmsg *head = NLMSG_DATA(message);
    size_t size = address_size(head->rtm_family);
    ssize_t left = (ssize_t)RTM_PAYLOAD(message);
    const void *gateway = NULL;

    if ((head->rtm_family != AF_INET && head->rtm_family != AF_INET6) ||
        head->rtm_type != RTN_UNICAST || (head->rtm_flags & RTM_F_CLONED))
        return ROUTE_IRRELEVANT;
    *route =
        (struct kernel_route){.range = {.family = head->rtm_family, .prefix = head->rtm_dst_len}};
    for (const struct rtattr *at = RTM_RTA(head); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
        if (at->rta_type == RTA_VIA)
            return ROUTE_INTRICATE;
        if (at->rta_type == RTA_GATEWAY)
            gateway = RTA_DATA(at);
        if (at->rta_type == RTA_DST)
            memcpy(route->range.address, RTA_DATA(at), size);
        if (at->rta_type == RTA_OIF)
            memcpy(&route->device, RTA_DATA(at), sizeof route->device);
    }
    if (gateway == NULL)
        return route->device != 0 ? ROUTE_DIRECT : ROUTE_INTRICATE;
    memcpy(route->range.address, gateway, size);
    route->range.prefix = 8 * (unsigned)size;
    return (head->rtm_flags & RTNH_F_ONLINK) ? ROUTE_ONLINK_GATEWAY : ROUTE_IRRELEVANT;
}

static void add_route(struct neighbour_search *search, const struct nlmsghdr *message)
{
    struct kernel_route route;
    enum route_kind kind = parse_route(message, &route);

    if (kind == ROUTE_DIRECT)
        add_direct_route(search, &route);
    if (kind == ROUTE_ONLINK_GATEWAY)
        add_range(search, route.range);
    if (kind == ROUTE_INTRICATE)
        search->has_unusual_routes = true;
}

static bool receive_routes(struct neighbour_search *search, int kernel)
{
    _Alignas(struct nlmsghdr) char buffer[NEIGHBOURS_BUFFER_SIZE];
    ssize_t left;

    while ((left = TEMP_FAILURE_RETRY(recv(kernel, buffer, sizeof buffer, 0))) > 0)
        for (const struct nlmsghdr *at = (void *)buffer; NLMSG_OK(at, left);
             at = NLMSG_NEXT(at, left)) {
            /* Both begin with 0 or a negative errno. */
            if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR) {
                errno = -*(const int *)NLMSG_DATA(at);
                return errno == 0;
            }
            add_route(search, at);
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

bool neighbours_fail_closed(struct ranges *neighbours, struct problem *problem)
{
    static struct range everything[] = {{.family = AF_INET}, {.family = AF_INET6}};

    *neighbours = (struct ranges){everything, COUNT(everything)};
    return problem_set(
        problem,
        "cannot read this host's addresses and routes: %m; allow this process netlink sockets");
}

bool neighbours_survey(struct arena *arena, struct ranges *neighbours, bool *has_unusual_routes,
                       struct problem *problem)
{
    struct neighbour_search search = {.arena = arena};

    if (getifaddrs(&search.interfaces) != 0)
        return neighbours_fail_closed(neighbours, problem);
    add_interface_networks(&search);

    bool is_read = add_routes(&search) || neighbours_fail_closed(neighbours, problem);

    freeifaddrs(search.interfaces);
    if (is_read)
        *neighbours = keep_widest(search.found);
    *has_unusual_routes = search.has_unusual_routes;
    return is_read;
}

bool neighbours_read(struct arena *arena, struct ranges *neighbours, struct problem *problem)
{
    return neighbours_survey(arena, neighbours, &(bool){false}, problem);
}

/* Routes through a gateway are ignored, since a router's change all the time. */
bool neighbours_may_change(const struct nlmsghdr *message, bool has_unusual_routes)
{
    struct kernel_route route;

    if (message->nlmsg_type != RTM_NEWROUTE && message->nlmsg_type != RTM_DELROUTE)
        return true;

    enum route_kind kind = parse_route(message, &route);

    return kind == ROUTE_INTRICATE ? !has_unusual_routes : kind != ROUTE_IRRELEVANT;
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
