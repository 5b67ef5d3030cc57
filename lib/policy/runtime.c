#include "lib/policy/runtime.h"

#include <stdint.h>
#include <sys/stat.h>

const char *runtime_folder(struct arena *arena)
{
    struct stat network = {0};

    stat("/proc/thread-self/ns/net", &network);
    return arena_format(arena, RUNTIME_DIR "/%ju", (uintmax_t)network.st_ino);
}

const char *runtime_path(struct arena *arena, const char *name)
{
    return arena_format(arena, "%s/%s", runtime_folder(arena), name);
}
