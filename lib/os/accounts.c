#include "lib/os/accounts.h"

#include "lib/base/strings.h"
#include "lib/os/process.h"

#include <pwd.h>

bool accounts_create(struct arena *arena, const char *name, const char *comment,
                     struct problem *problem)
{
    const struct process useradd = {
        .argv = STRINGS("/usr/sbin/useradd", "--system", "--user-group", "--no-create-home",
                        "--home-dir=/nonexistent", "--shell=/usr/sbin/nologin", "--comment",
                        comment, name),
        .environment = process_system_environment,
        .output = PROCESS_CAPTURE,
        .errors = PROCESS_CAPTURE,
    };

    return getpwnam(name) != NULL || process_check(arena, &useradd, NULL, problem);
}

const struct account accounts_nobody = {"nobody", 65534, 65534};
