#include "lib/os/swap.h"

#include "lib/os/file.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *swap_add(struct arena *arena, struct swap *swap, const char *path)
{
    const char *aside =
        arena_format(arena, "%.*s.new-%08x", (int)(basename(path) - path), path, arc4random());

    assert(swap->count < SWAP_MAX_STEPS);
    swap->steps[swap->count++] = (struct swap_step){path, aside};
    return aside;
}

/* Doing this twice restores both names. */
static bool exchange(const struct swap_step *step)
{
    if (!file_exists(step->aside))
        return !file_exists(step->path) || rename(step->path, step->aside) == 0;
    if (!file_exists(step->path))
        return rename(step->aside, step->path) == 0;
    return renameat2(AT_FDCWD, step->aside, AT_FDCWD, step->path, RENAME_EXCHANGE) == 0;
}

bool swap_apply(const struct swap *swap, struct problem *problem)
{
    sigset_t all;
    sigset_t before;
    size_t done = 0;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    while (done < swap->count && exchange(&swap->steps[done]))
        done++;

    bool good = done == swap->count ||
                problem_set(problem, "cannot replace %s: %m", swap->steps[done].path);

    while (!good && done > 0)
        exchange(&swap->steps[--done]);
    for (size_t index = 0; index < done; index++)
        file_sync_parent(swap->steps[index].path);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return good;
}

void swap_end(const struct swap *swap)
{
    for (size_t index = 0; index < swap->count; index++)
        unlink(swap->steps[index].aside);
}
