#include "admin/author/tracee.h"

#include "lib/base/libexec.h"
#include "lib/base/strings.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int tracee_open(pid_t thread, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return open(path, flags | O_CLOEXEC);
}

/* The last number on that line of /proc/THREAD/status, or 0. */
static uint64_t status_number(pid_t thread, const char *key, int base)
{
    char line[256];
    uint64_t number = 0;
    FILE *status = fdopen(tracee_open(thread, "status", O_RDONLY), "r");
    if (!status)
        return 0;
    while (fgets(line, sizeof line, status))
        if (string_starts_with(line, key) && strrchr(line, '\t'))
            number = strtoull(strrchr(line, '\t'), NULL, base);
    fclose(status);
    return number;
}

static bool runs(pid_t thread, const char *program)
{
    char link[64];
    struct stat own;
    struct stat other;
    snprintf(link, sizeof link, "/proc/%d/exe", thread);
    return stat(link, &own) == 0 && stat(program, &other) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

/* A plugin's threads have more seccomp filters than the tracer, which may have one from a
 * container. */
bool tracee_is_plugins(pid_t thread)
{
    const char *key = "Seccomp_filters:";
    return status_number(thread, key, 10) > status_number(getpid(), key, 10) &&
           status_number(thread, "NSpid:", 10) != 1 && !runs(thread, PROXY_PATH) &&
           !runs(thread, GUARD_PATH);
}

bool tracee_survives(pid_t thread, int signal_number)
{
    uint64_t signals = status_number(thread, "SigCgt:", 16) | status_number(thread, "SigIgn:", 16);
    return signals >> (signal_number - 1) & 1;
}
