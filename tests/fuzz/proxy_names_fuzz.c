/* A DNS query from the jail, and the same bytes as a TLS greeting and as a host with a port. */
#include "jail/proxy/hello.h"
#include "jail/proxy/names.h"

#include <arpa/inet.h>
#include <assert.h>
#include <string.h>

enum {
    ANSWER_COUNT_OFFSET = 7
};

static void check_query(const uint8_t *data, size_t size)
{
    static struct names names;
    uint8_t packet[NAMES_PACKET_SIZE];
    char address[INET_ADDRSTRLEN];
    size = size < sizeof packet ? size : sizeof packet;
    memcpy(packet, data, size);
    const size_t length = names_answer(&names, packet, size);
    assert(length <= sizeof packet);
    if (length > 0 && packet[ANSWER_COUNT_OFFSET] > 0) {
        inet_ntop(AF_INET, packet + length - sizeof(struct in_addr), address, sizeof address);
        assert(strncmp(address, "127.", 4) == 0 && names_find(&names, address));
    }
}

/* Whatever is accepted is harmless in a log, a header and a certificate, and has one spelling. */
static void check_destination(const struct destination *destination)
{
    const char *host = destination->host;
    char text[DESTINATION_TEXT_SIZE];
    struct destination again;
    assert(host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")] == '\0');
    destination_format(destination, 0, text);
    assert(destination_parse(&again, text, strlen(text), 0));
    assert(destination_equals(&again, destination));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct destination destination = {.port = HTTPS_PORT};
    check_query(data, size);
    if (hello_read((const char *)data, size, &destination) == HELLO_NAMED)
        check_destination(&destination);
    if (destination_parse(&destination, (const char *)data, size, HTTPS_PORT))
        check_destination(&destination);
    return 0;
}
