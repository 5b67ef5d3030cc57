#include "jail/proxy/destination.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

enum {
    LABEL_MAX = 63
};

static bool is_number(const char *label)
{
    const bool is_hexadecimal = strncmp(label, "0x", 2) == 0;
    const char *digits = is_hexadecimal ? label + 2 : label;
    return digits[strspn(digits, is_hexadecimal ? "0123456789abcdef" : "0123456789")] == '\0';
}

/* A host that ends in a number is not accepted as a name. The C library would look 10.0.0.09 up as
 * a name, but an upstream proxy might read it as an address. */
static bool is_name(const char *host)
{
    for (;; host++) {
        const size_t length = strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        host += length;
        if (length == 0 || length > LABEL_MAX)
            return false;
        if (*host != '.')
            return *host == '\0' && !is_number(host - length);
    }
}

static bool respell_address(char host[HOST_SIZE])
{
    struct in6_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return true;
    if (inet_pton(AF_INET6, host, &address) != 1)
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        return inet_ntop(AF_INET, &address.s6_addr[12], host, HOST_SIZE);
    return inet_ntop(AF_INET6, &address, host, HOST_SIZE);
}

bool destination_set(struct destination *destination, const char *host, size_t length,
                     uint16_t port)
{
    if (length > 0 && host[length - 1] == '.')
        length--;
    if (length >= HOST_SIZE || memchr(host, '\0', length))
        return false;
    *destination = (struct destination){.port = port};
    for (size_t i = 0; i < length; i++)
        destination->host[i] = (char)tolower((unsigned char)host[i]);
    destination->is_address = respell_address(destination->host);
    return destination->is_address || is_name(destination->host);
}

/* Returns 0 unless the text is a colon and a port. */
static uint16_t parse_port(const char *text, const char *end)
{
    unsigned port = 0;
    if (*text++ != ':')
        return 0;
    for (; text < end && isdigit((unsigned char)*text) && port <= UINT16_MAX; text++)
        port = port * 10 + (unsigned)(*text - '0');
    return text == end && port <= UINT16_MAX ? (uint16_t)port : 0;
}

bool destination_parse(struct destination *destination, const char *authority, size_t length,
                       uint16_t default_port)
{
    const char *end = authority + length;
    const bool is_bracketed = length > 0 && authority[0] == '[';
    const char *host = authority + is_bracketed;
    const char *host_end = memchr(authority, is_bracketed ? ']' : ':', length);
    if (!host_end && is_bracketed)
        return false;
    if (!host_end)
        host_end = end;
    const size_t host_length = (size_t)(host_end - host);
    if (is_bracketed && !memchr(host, ':', host_length))
        return false;
    const char *rest = host_end + is_bracketed;
    const uint16_t port = rest == end ? default_port : parse_port(rest, end);
    return port != 0 && destination_set(destination, host, host_length, port);
}

bool destination_of_socket(struct destination *destination, int socket)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[INET6_ADDRSTRLEN];
    char port[sizeof ":65535"] = ":";
    return getsockname(socket, (struct sockaddr *)&address, &size) == 0 &&
           getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port + 1,
                       sizeof port - 1, NI_NUMERICHOST | NI_NUMERICSERV) == 0 &&
           destination_set(destination, host, strlen(host), parse_port(port, strchr(port, '\0')));
}

const char *destination_format(const struct destination *destination, uint16_t default_port,
                               char text[DESTINATION_TEXT_SIZE])
{
    char port[sizeof ":65535"] = "";
    if (destination->port != default_port)
        snprintf(port, sizeof port, ":%u", destination->port);
    snprintf(text, DESTINATION_TEXT_SIZE, strchr(destination->host, ':') ? "[%s]%s" : "%s%s",
             destination->host, port);
    return text;
}

bool destination_equals(const struct destination *one, const struct destination *other)
{
    return one->port == other->port && strcmp(one->host, other->host) == 0;
}
