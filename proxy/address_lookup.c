#include "proxy/address.h"

#include "proxy/fiber.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MAX_THREADS = 4, /* they count towards the plugin's `tasks` */
    THREAD_STACK_SIZE = 512 * 1024,
    QUEUE_MS = 5,
};

struct lookup {
    const struct destination *destination;
    struct addrinfo **addresses;
    int result;
    int done;
};

static unsigned thread_count;

static void look_up(struct lookup *lookup)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", lookup->destination->port);
    lookup->result = getaddrinfo(lookup->destination->host, port, &hints, lookup->addresses);
}

static void *look_up_and_tell(void *argument)
{
    struct lookup *lookup = argument;
    look_up(lookup);
    eventfd_write(lookup->done, 1);
    return NULL;
}

static bool look_up_in_thread(struct lookup *lookup)
{
    while (thread_count == MAX_THREADS)
        fiber_wait(-1, 0, fiber_deadline(QUEUE_MS));
    lookup->done = eventfd(0, EFD_CLOEXEC);
    if (lookup->done < 0)
        return false;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    const bool has_started = pthread_create(&thread, &attributes, look_up_and_tell, lookup) == 0;
    pthread_attr_destroy(&attributes);
    if (has_started) {
        thread_count++;
        fiber_wait(lookup->done, POLLIN, NO_DEADLINE);
        pthread_join(thread, NULL);
        thread_count--;
    }
    close(lookup->done);
    return has_started;
}

int address_look_up(const struct destination *destination, struct addrinfo **addresses)
{
    struct lookup lookup = {.destination = destination, .addresses = addresses};
    if (destination->is_address || !look_up_in_thread(&lookup))
        look_up(&lookup);
    return lookup.result;
}
