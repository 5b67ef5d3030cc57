#include "lib/base/file_lock.h"

#include "lib/base/clock.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    RETRY_US = 1000
};

/* flock itself has no timeout, and a library may not claim SIGALRM to interrupt it. */
bool file_lock_within(int descriptor, int timeout_ms)
{
    const int64_t deadline_ms = clock_now_ms() + timeout_ms;

    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || clock_now_ms() >= deadline_ms)
            return false;
        usleep(RETRY_US);
    }
    return true;
}
