/* What the gateway's server may ask of its monitor. It passes names, never a path or a command.
 *
 *   monitor   switchboard-gateway. Opens policy files and runs the launcher. Reads no network.
 *   server    speaks HTTP, TLS and JSON, and is confined: it can open, run and connect to nothing.
 *   fetcher   gets one key set by HTTPS for the server, and is confined too.
 */
#pragma once

#include "lib/base/problem.h"
#include "lib/policy/name.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define GATEWAY_PREFIX "switchboard-gateway: "

/* The descriptors that the server is started with. */
enum {
    SERVER_LISTENER = 3,
    SERVER_FILES,       /* for errands that open a file; each is answered at once */
    SERVER_STARTS,      /* for errands that start a program; none is answered */
    SERVER_CERTIFICATE, /* these two only with TLS */
    SERVER_KEY,
    SERVER_DESCRIPTORS,
};

/* The descriptors that go with an errand to start a program. On the last, a socket, the server
 * sends a byte for each signal, and gets one with the exit code. Closing it ends the program. */
enum {
    START_INPUT,
    START_OUTPUT,
    START_ERRORS,
    START_CONTROL,
    START_DESCRIPTORS,
};

enum {
    ERRAND_VARIABLES_SIZE = 16 * 1024
};

enum errand_kind {
    ERRAND_OPEN_SETTINGS,
    ERRAND_OPEN_CLIENT_NAMES, /* a file with one on each line */
    ERRAND_OPEN_CLIENT,
    ERRAND_OPEN_KEYS,
    ERRAND_OPEN_MANIFEST,
    ERRAND_OPEN_PINS,
    ERRAND_START_JAIL,
    ERRAND_START_FETCHER,
};

/* Only as much of `variables` is sent as is used. */
struct errand {
    uint32_t kind;
    char client[NAME_SIZE];
    char plugin[NAME_SIZE];
    char instance[NAME_SIZE];
    char variables[ERRAND_VARIABLES_SIZE]; /* NAME=value on each line */
};

struct errand_answer {
    bool is_done;
    bool has_file; /* its descriptor comes along; an optional file may not exist */
    struct problem problem;
};

bool errand_send(int channel, const void *message, size_t size, const int *descriptors,
                 size_t count);

/* Returns as recv(2) does. Of the `count` descriptors, those that did not come are -1. */
ssize_t errand_receive(int channel, void *message, size_t size, int *descriptors, size_t count);
