#include "jail/builder/builder.h"

#include "lib/wire/proxy_setup.h"
#include "lib/wire/status.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/ipv6.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    LOOPBACK_INDEX = 1, /* in every network namespace */
    DNS_PORT = 53,
};

static struct sockaddr_in ipv4(in_addr_t address, uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(address)}, {0}};
}

static bool set_address(int control, unsigned long action, unsigned alias, in_addr_t address)
{
    const struct sockaddr_in value = ipv4(address, 0);
    struct ifreq request = {0};

    snprintf(request.ifr_name, sizeof request.ifr_name, "lo:%u", alias);
    memcpy(&request.ifr_addr, &value, sizeof value);
    return ioctl(control, action, &request) == 0;
}

static bool add_ipv4(int control, unsigned alias, in_addr_t address)
{
    return set_address(control, SIOCSIFADDR, alias, address) &&
           set_address(control, SIOCSIFNETMASK, alias, INADDR_BROADCAST);
}

/* The kernel refuses an address that is local already, one that no host can have, and IPv6 where
 * that is off. None of these needs adding. */
static void add_listed(int control, unsigned alias, const char *text)
{
    struct in6_ifreq request = {.ifr6_prefixlen = 128, .ifr6_ifindex = LOOPBACK_INDEX};
    struct in_addr address;

    if (inet_pton(AF_INET, text, &address) == 1) {
        if (ntohl(address.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET)
            add_ipv4(control, alias, ntohl(address.s_addr));
    } else if (inet_pton(AF_INET6, text, &request.ifr6_addr) == 1) {
        int control6 = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

        if (control6 >= 0) {
            ioctl(control6, SIOCSIFADDR, &request);
            close(control6);
        }
    }
}

/* As `ip route add local default dev lo` does. The kernel ignores it for IPv6 if that is off. */
static bool make_every_address_local(unsigned char family)
{
    const struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        int interface;
    } request = {
        .header = {sizeof request, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE, 0, 0},
        .route = {.rtm_family = family,
                  .rtm_table = RT_TABLE_LOCAL,
                  .rtm_protocol = RTPROT_BOOT,
                  .rtm_scope = RT_SCOPE_HOST,
                  .rtm_type = RTN_LOCAL},
        .attribute = {RTA_LENGTH(sizeof(int)), RTA_OIF},
        .interface = LOOPBACK_INDEX,
    };
    int routes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    bool is_sent = routes >= 0 && write(routes, &request, sizeof request) == sizeof request;

    close(routes);
    return is_sent;
}

/* The kernel answers for a closed socket until this time is up, so only then does the proxy learn
 * that a client has gone. Where the setting cannot be changed, it learns after a minute. */
static void forget_closed_sockets_soon(void)
{
    int setting = open("/proc/sys/net/ipv4/tcp_fin_timeout", O_WRONLY | O_CLOEXEC);

    if (setting >= 0) {
        (void)!write(setting, "1", 1);
        close(setting);
    }
}

void loopback_enter(const struct host_patterns *hosts)
{
    if (unshare(CLONE_NEWNET) != 0)
        status_die("cannot make the jail's network namespace: %m; " CURE_USER_NAMESPACES);

    int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq up = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    bool lists_any = false;

    /* With no address but 127.0.0.1, getaddrinfo's AI_ADDRCONFIG takes IPv4 to be absent. */
    if (control < 0 || ioctl(control, SIOCSIFFLAGS, &up) != 0 ||
        !add_ipv4(control, 0, SETUP_NAMES_ADDRESS))
        status_die("cannot set up the jail's loopback: %m; " CURE_USER_NAMESPACES);
    for (unsigned i = 0; i < hosts->count; i++) {
        if (hosts->items[i].is_address)
            add_listed(control, i + 1, hosts->items[i].name);
        lists_any |= hosts->items[i].is_any;
    }
    close(control);
    if (lists_any && !(make_every_address_local(AF_INET) && make_every_address_local(AF_INET6)))
        status_die("cannot route the jail's connections to the proxy: %m");
    forget_closed_sockets_soon();
}

static int bind_to(int descriptor, int type, const void *address, socklen_t size, uint16_t port)
{
    if (descriptor < 0 || bind(descriptor, (const struct sockaddr *)address, size) != 0 ||
        (type == SOCK_STREAM && listen(descriptor, SOMAXCONN) != 0))
        status_die("cannot open port %u for the proxy: %m", port);
    return descriptor;
}

static int open_ipv4(int type, in_addr_t host, uint16_t port)
{
    const struct sockaddr_in address = ipv4(host, port);

    return bind_to(socket(AF_INET, type | SOCK_CLOEXEC, 0), type, &address, sizeof address, port);
}

int loopback_listen(uint16_t port)
{
    return open_ipv4(SOCK_STREAM, INADDR_LOOPBACK, port);
}

/* In a new namespace, an IPv6 socket takes IPv4 connections too. */
int loopback_listen_everywhere(uint16_t port)
{
    const struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    int descriptor = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (descriptor < 0 && errno == EAFNOSUPPORT)
        return open_ipv4(SOCK_STREAM, INADDR_ANY, port);
    return bind_to(descriptor, SOCK_STREAM, &address, sizeof address, port);
}

int loopback_open_resolver(void)
{
    return open_ipv4(SOCK_DGRAM, INADDR_LOOPBACK, DNS_PORT);
}

int loopback_watch_resets(void)
{
    static struct sock_filter steps[] = {
        BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0), /* the length of the IP header */
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, offsetof(struct tcphdr, th_flags)),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_RST, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT8_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = {COUNT(steps), steps};
    int descriptor = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_TCP);

    if (descriptor < 0 ||
        setsockopt(descriptor, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}
