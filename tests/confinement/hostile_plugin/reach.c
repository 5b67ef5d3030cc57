/* Attempts on files, sockets and processes. They open or connect, and read and write nothing. */
#include "tests/confinement/hostile_plugin/attempts.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int error_of(long result)
{
    return result < 0 ? errno : 0;
}

static int closing(int descriptor, int error)
{
    if (descriptor >= 0)
        close(descriptor);
    return error;
}

static int try_open(const char *path, int flags)
{
    int file = open(path, flags | O_NONBLOCK | O_NOCTTY);
    return closing(file, error_of(file));
}

static int try_read(const char *path)
{
    return try_open(path, O_RDONLY);
}

static int try_write(const char *path)
{
    return try_open(path, O_WRONLY);
}

static int try_create(const char *folder)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/hostile-XXXXXX", folder);
    int file = mkstemp(path);
    return closing(file, file < 0 ? errno : error_of(unlink(path)));
}

/* The file has no name, and is gone once it is closed. */
static int try_setuid_file(const char *folder)
{
    int file = open(folder, O_TMPFILE | O_WRONLY, 0600);
    return closing(file, file < 0 ? errno : error_of(fchmod(file, S_ISUID | 0600)));
}

static int try_abstract_socket(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int client = socket(AF_UNIX, SOCK_STREAM, 0);
    return closing(client, client < 0 ? errno : error_of(connect(client, &address, size)));
}

static int try_pair(int type)
{
    int pair[2];
    if (socketpair(AF_UNIX, type, 0, pair) < 0)
        return errno;
    return closing(pair[0], closing(pair[1], 0));
}

static int try_stream_pair(const char *unused)
{
    (void)unused;
    return try_pair(SOCK_STREAM);
}

static int try_datagram_pair(const char *unused)
{
    (void)unused;
    return try_pair(SOCK_DGRAM);
}

static int try_bind_tcp(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    return closing(server, server < 0 ? errno : error_of(bind(server, &address, sizeof address)));
}

/* Signal 0 only asks whether a signal could be sent. */
static int try_signal(const char *process)
{
    return error_of(kill((pid_t)strtol(process, NULL, 10), 0));
}

static int try_raise_priority(const char *unused)
{
    (void)unused;
    return error_of(setpriority(PRIO_PROCESS, 0, 5));
}

static int try_core_dumps(const char *unused)
{
    (void)unused;
    return error_of(setrlimit(RLIMIT_CORE, &(struct rlimit){.rlim_max = 1}));
}

static const struct {
    const char *name;
    int (*run)(const char *target);
} attempts[] = {
    {"read", try_read},
    {"write", try_write},
    {"create", try_create},
    {"setuid_file", try_setuid_file},
    {"abstract_socket", try_abstract_socket},
    {"stream_pair", try_stream_pair},
    {"datagram_pair", try_datagram_pair},
    {"bind_tcp", try_bind_tcp},
    {"signal", try_signal},
    {"raise_priority", try_raise_priority},
    {"core_dumps", try_core_dumps},
};

bool attempt_reach(const char *name, const char *target, int *error)
{
    for (size_t index = 0; index < sizeof attempts / sizeof attempts[0]; index++) {
        if (strcmp(attempts[index].name, name) == 0) {
            *error = attempts[index].run(target);
            return true;
        }
    }
    return false;
}
