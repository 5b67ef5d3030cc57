#include "lib/base/clean_start.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>

pid_t clean_start(const struct clean_start *start)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    pid_t pid = -1;
    int failure = 0;

    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                              (start->has_own_session ? POSIX_SPAWN_SETSID : 0));
    for (int number = 0; number < start->descriptor_count && failure == 0; number++)
        failure = posix_spawn_file_actions_adddup2(&actions, start->descriptors[number], number);
    if (failure == 0)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, start->descriptor_count);
    if (failure == 0)
        failure = posix_spawnp(&pid, start->command[0], &actions, &attributes,
                               (char *const *)start->command, (char *const *)start->environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return failure == 0 ? pid : -1;
}
