/* Waiting for a lock on a file, which never goes on without a deadline. */
#pragma once

#include <stdbool.h>

/* Takes flock's exclusive lock. If another process still holds it after the timeout, which may be
 * 0, this fails with errno set to EWOULDBLOCK. */
bool file_lock_within(int descriptor, int timeout_ms);
