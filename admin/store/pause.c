#include "admin/store/pause.h"

#include "lib/base/clock.h"
#include "lib/os/file.h"
#include "lib/policy/paths.h"
#include "lib/policy/version_lock.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 3000,
    RETRY_US = 500,
};

/* Makes the launches in progress fail, by lengthening the lock file, which they check. The added
 * byte is a hole, so this works on a full disk. */
static bool invalidate_launches(int lock)
{
    off_t length = lseek(lock, 0, SEEK_END);

    return length >= 0 && ftruncate(lock, length + 1) == 0;
}

static bool await_launches(int lock)
{
    int64_t deadline = clock_now_ms() + TIMEOUT_MS;
    bool is_launching;

    while (version_lock_test(lock, MARK_LAUNCH, &is_launching)) {
        if (!is_launching)
            return true;
        if (clock_now_ms() > deadline)
            return invalidate_launches(lock);
        usleep(RETRY_US);
    }
    return false;
}

bool pause_begin(int *pause, struct problem *problem)
{
    *pause = open(LOCK_PATH, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (*pause >= 0 && version_lock_set(*pause, MARK_CHANGE, F_WRLCK) && await_launches(*pause))
        return true;
    file_close(*pause);
    return problem_set(problem, "cannot hold launches back through " LOCK_PATH ": %m");
}

void pause_end(int pause)
{
    file_close(pause);
}

bool pause_and_swap(const struct swap *swap, struct problem *problem)
{
    int pause;

    if (!pause_begin(&pause, problem))
        return false;

    bool good = swap_apply(swap, problem);

    pause_end(pause);
    return good;
}
