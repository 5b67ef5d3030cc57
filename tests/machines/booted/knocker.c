/* Sends a datagram and a SYN to each forbidden address, over and over, and never waits for an
 * answer. Now and then a datagram to the allowed address shows that it is still at it.
 *
 *     knocker ALLOWED FORBIDDEN...
 */
#include <err.h>
#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

#define FORBIDDEN_PORT "7000"
#define ALLOWED_PORT "7001"

enum {
    /* The emulated guest does in this time what a real machine does in 3 to 5 ms. */
    PAUSE_MICROSECONDS = 100000,
    ROUNDS_BETWEEN_SIGNS = 5,
    ADDRESS_LIMIT = 16,
};

static const struct addrinfo *parse(const char *address, const char *port)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
    struct addrinfo *target;

    if (getaddrinfo(address, port, &hints, &target) != 0)
        errx(EXIT_FAILURE, "%s is not an address", address);
    return target;
}

static void knock(const struct addrinfo *target, int kind)
{
    int door = socket(target->ai_family, kind | SOCK_NONBLOCK, 0);

    if (door < 0)
        err(EXIT_FAILURE, "socket");
    if (connect(door, target->ai_addr, target->ai_addrlen) == 0)
        send(door, "knock", 5, MSG_NOSIGNAL);
    close(door);
}

int main(int argc, char **argv)
{
    const struct addrinfo *forbidden[ADDRESS_LIMIT];
    const int count = argc - 2;

    if (count < 1 || count > ADDRESS_LIMIT)
        errx(EXIT_FAILURE, "usage: knocker ALLOWED FORBIDDEN...");

    const struct addrinfo *allowed = parse(argv[1], ALLOWED_PORT);

    for (int index = 0; index < count; index++)
        forbidden[index] = parse(argv[index + 2], FORBIDDEN_PORT);
    for (unsigned round = 0;; round++) {
        for (int index = 0; index < count; index++) {
            knock(forbidden[index], SOCK_DGRAM);
            knock(forbidden[index], SOCK_STREAM);
        }
        if (round % ROUNDS_BETWEEN_SIGNS == 0)
            knock(allowed, SOCK_DGRAM);
        usleep(PAUSE_MICROSECONDS);
    }
}
