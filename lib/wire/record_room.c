#include "lib/wire/record_room.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    LARGEST_ROOM = 8 << 20,
    DISK_SIZE_DIVISOR = 32, /* a small disk gives no more than this part */
};

uint64_t record_room_left(int file)
{
    struct stat status;

    if (fstat(file, &status) != 0)
        return 0;

    /* Pruning leaves a hole at the start. Seeking does not move where an append goes. */
    off_t first_data = lseek(file, 0, SEEK_DATA);
    off_t held = first_data < 0 ? 0 : status.st_size - first_data;

    return (uint64_t)MAX(status.st_blocks * S_BLKSIZE - held, 0);
}

void record_room_renew(int file)
{
    uint64_t left = record_room_left(file);
    struct statfs disk;

    if (left >= LARGEST_ROOM / 2 || fstatfs(file, &disk) != 0)
        return;

    uint64_t block = (uint64_t)disk.f_frsize;
    uint64_t wanted = MIN(LARGEST_ROOM, disk.f_blocks * block / DISK_SIZE_DIVISOR);
    uint64_t room = MIN(wanted, left + disk.f_bavail * block);

    /* The count of blocks may include the file system's own, so the first try can be too large. */
    while (left < wanted / 2 && room > left + block &&
           fallocate(file, FALLOC_FL_KEEP_SIZE, lseek(file, 0, SEEK_END), (off_t)room) != 0 &&
           errno == ENOSPC)
        room = left + (room - left) / 2;
}
