#include "lib/base/disk.h"

#include <stdint.h>
#include <sys/param.h>

static unsigned percent(uint64_t part, uint64_t whole)
{
    return whole == 0 ? 100 : (unsigned)(100 * (double)part / (double)whole);
}

unsigned disk_free_percent(const struct statfs *disk)
{
    /* Blocks that only root may use count neither as free nor as used. */
    unsigned blocks = percent(disk->f_bavail, disk->f_blocks - disk->f_bfree + disk->f_bavail);
    unsigned inodes = percent(disk->f_ffree, disk->f_files);

    return MIN(blocks, inodes);
}
