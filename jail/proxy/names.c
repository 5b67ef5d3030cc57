#include "jail/proxy/names.h"

#include "lib/wire/proxy_setup.h"

#include <arpa/inet.h>
#include <resolv.h>
#include <string.h>

enum {
    /* Far more than NAMES_REMEMBERED, so that an address in a client's DNS cache is not soon reused
     * for another name. It must be a multiple of NAMES_REMEMBERED. */
    ADDRESS_COUNT = 1 << 22,
    FIRST_ADDRESS = SETUP_NAMES_ADDRESS + 1,
    SECONDS_TO_LIVE = 60,
};

static struct in_addr address_of(struct names *names, const char host[HOST_SIZE])
{
    uint64_t number = names->count < NAMES_REMEMBERED ? 0 : names->count - NAMES_REMEMBERED;
    while (number < names->count && strcmp(names->hosts[number % NAMES_REMEMBERED], host) != 0)
        number++;
    if (number == names->count)
        memcpy(names->hosts[names->count++ % NAMES_REMEMBERED], host, HOST_SIZE);
    return (struct in_addr){htonl(FIRST_ADDRESS + (uint32_t)(number % ADDRESS_COUNT))};
}

const char *names_find(const struct names *names, const char *address)
{
    struct in_addr parsed;
    if (inet_pton(AF_INET, address, &parsed) != 1)
        return NULL;
    const uint32_t offset = ntohl(parsed.s_addr) - FIRST_ADDRESS;
    const uint64_t age = (names->count - 1 - offset) % ADDRESS_COUNT;
    if (offset >= ADDRESS_COUNT || age >= names->count || age >= NAMES_REMEMBERED)
        return NULL;
    return names->hosts[offset % NAMES_REMEMBERED];
}

static uint8_t *put_record(uint8_t *next, struct in_addr address)
{
    const struct __attribute__((packed)) {
        uint16_t name, type, class;
        uint32_t seconds;
        uint16_t length;
        struct in_addr address;
    } record = {htons(NS_CMPRSFLGS << 8 | NS_HFIXEDSZ), /* points at the question's name */
                htons(ns_t_a),
                htons(ns_c_in),
                htonl(SECONDS_TO_LIVE),
                htons(sizeof address),
                address};
    return mempcpy(next, &record, sizeof record);
}

size_t names_answer(struct names *names, uint8_t packet[NAMES_PACKET_SIZE], size_t length)
{
    HEADER query;
    char name[NS_MAXDNAME];
    if (length <= sizeof query)
        return 0;
    memcpy(&query, packet, sizeof query);
    const int name_length =
        dn_expand(packet, packet + length, packet + sizeof query, name, sizeof name);
    if (query.qr || query.opcode != ns_o_query || ntohs(query.qdcount) != 1 || name_length < 0 ||
        name_length > NS_MAXCDNAME || sizeof query + (size_t)name_length + NS_QFIXEDSZ > length)
        return 0;

    static const uint8_t asks_for_address[NS_QFIXEDSZ] = {0, ns_t_a, 0, ns_c_in};
    const uint8_t *question = packet + sizeof query + name_length;
    uint8_t *end = packet + sizeof query + name_length + NS_QFIXEDSZ;
    HEADER answer = {.id = query.id, .qr = 1, .rd = query.rd, .ra = 1, .qdcount = query.qdcount};
    struct destination destination;
    if (!destination_set(&destination, name, strlen(name), 0) || destination.is_address) {
        answer.rcode = ns_r_nxdomain;
    } else if (memcmp(question, asks_for_address, NS_QFIXEDSZ) == 0) {
        answer.ancount = htons(1);
        end = put_record(end, address_of(names, destination.host));
    }
    memcpy(packet, &answer, sizeof answer);
    return (size_t)(end - packet);
}
