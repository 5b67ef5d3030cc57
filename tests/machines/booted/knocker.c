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
    PAUSE_MICROSECONDS = 20000,
    ROUNDS_BETWEEN_SIGNS = 10,
};

static void knock(const char *address, const char *port, int kind)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = kind};
    struct addrinfo *target;

    if (getaddrinfo(address, port, &hints, &target) != 0)
        errx(EXIT_FAILURE, "%s is not an address", address);

    int door = socket(target->ai_family, kind | SOCK_NONBLOCK, 0);

    if (door < 0)
        err(EXIT_FAILURE, "socket");
    if (connect(door, target->ai_addr, target->ai_addrlen) == 0)
        send(door, "knock", 5, MSG_NOSIGNAL);
    close(door);
    freeaddrinfo(target);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(EXIT_FAILURE, "usage: knocker ALLOWED FORBIDDEN...");
    for (unsigned round = 0;; round++) {
        for (int index = 2; index < argc; index++) {
            knock(argv[index], FORBIDDEN_PORT, SOCK_DGRAM);
            knock(argv[index], FORBIDDEN_PORT, SOCK_STREAM);
        }
        if (round % ROUNDS_BETWEEN_SIGNS == 0)
            knock(argv[1], ALLOWED_PORT, SOCK_DGRAM);
        usleep(PAUSE_MICROSECONDS);
    }
}
