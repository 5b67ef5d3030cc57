/* How full a file system is. */
#pragma once

#include <stdbool.h>
#include <sys/vfs.h>

enum {
    DISK_LAST_PERCENT = 5,         /* a jail that takes these is ended */
    DISK_NEARLY_FULL_PERCENT = 10, /* `doctor` and /healthz warn with less than this free */
};

/* The free part of the blocks, as df counts it, or that of the inodes if it is smaller. It is
 * rounded down, and 100 for a file system without a size, such as ramfs. */
unsigned disk_free_percent(const struct statfs *disk);
