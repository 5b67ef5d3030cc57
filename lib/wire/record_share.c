#include "lib/wire/record_share.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

enum {
    SECONDS_PER_DAY = 24 * 60 * 60,
    KIB = 1024,
    LARGEST_RESERVATION = 256 * KIB,
    ENTRIES_PER_READ = 512,
};

/* A share is the smaller of a fixed size and a part of the space that is free. So it shrinks as the
 * disk fills, and one user never takes the last of it, on however many days. */
static const struct {
    uint64_t most;
    uint64_t free_space_divisor;
} limits[SHARE_KIND_COUNT] = {
    [SHARE_ACTIVITY] = {1 << 30, 16},
    [SHARE_REFUSALS] = {4 << 20, 64},
};

uint32_t record_share_today(void)
{
    return (uint32_t)(time(NULL) / SECONDS_PER_DAY);
}

/* Reads backwards, as far as the first entry of an earlier day. A pruned part reads as zeros, and
 * so ends the reading too. */
static bool add_up_day(int file, uint32_t day, enum share_kind kind, uint64_t *drawn)
{
    struct share_entry entries[ENTRIES_PER_READ];
    struct stat status;

    *drawn = 0;
    if (fstat(file, &status) != 0)
        return false;
    for (size_t end = (size_t)status.st_size / sizeof *entries; end > 0;) {
        size_t count = MIN(end, COUNT(entries));

        end -= count;
        errno = EIO; /* a short read sets none */
        if (pread(file, entries, count * sizeof *entries, (off_t)(end * sizeof *entries)) !=
            (ssize_t)(count * sizeof *entries))
            return false;
        while (count-- > 0) {
            const struct share_entry *entry = &entries[count];

            if (entry->day < day)
                return true;
            if (entry->format == RECORD_SHARE_FORMAT && entry->day == day && entry->kind == kind)
                *drawn += (uint64_t)entry->kibibytes * KIB;
        }
    }
    return true;
}

/* A reservation covers what has been overdrawn, and an eighth more of what this process has used.
 * A short jail thus wastes little of the share, and a busy one seldom comes here. */
static bool append_reservation(struct record_share *share, enum share_kind kind)
{
    uint64_t used = share->kinds[kind].used;
    uint64_t wanted = used - share->kinds[kind].reserved + MIN(used / 8, LARGEST_RESERVATION);
    const struct share_entry entry = {
        .format = RECORD_SHARE_FORMAT,
        .kind = (uint8_t)kind,
        .kibibytes = (uint16_t)MIN(wanted / KIB + 1, UINT16_MAX),
        .day = share->day,
    };

    errno = ENOSPC; /* a short write sets none */
    if (write(share->file, &entry, sizeof entry) != sizeof entry)
        return false;
    share->kinds[kind].reserved += (uint64_t)entry.kibibytes * KIB;
    return true;
}

enum share_state record_share_check(struct record_share *share, enum share_kind kind)
{
    uint64_t *drawn = &share->kinds[kind].drawn;
    struct statfs disk;

    if (share->file < 0 || share->kinds[kind].used < share->kinds[kind].reserved)
        return SHARE_HAS_ROOM;
    if (fstatfs(share->record_file, &disk) != 0)
        return SHARE_FAILED;
    if (share->day != record_share_today()) {
        share->day = record_share_today();
        share->kinds[SHARE_ACTIVITY].drawn = share->kinds[SHARE_REFUSALS].drawn = 0;
    }

    /* A file system without a size, such as ramfs, reports no free space either. */
    uint64_t free_space = disk.f_blocks == 0 ? UINT64_MAX : disk.f_bavail * (uint64_t)disk.f_bsize;
    uint64_t limit = MIN(limits[kind].most, free_space / limits[kind].free_space_divisor);

    /* What is drawn only grows during a day, so a spent share needs no second reading. */
    if (*drawn < limit && !add_up_day(share->file, share->day, kind, drawn))
        return SHARE_FAILED;
    if (*drawn >= limit)
        return SHARE_IS_SPENT;
    return append_reservation(share, kind) ? SHARE_HAS_ROOM : SHARE_FAILED;
}

void record_share_charge(struct record_share *share, enum share_kind kind, size_t size)
{
    share->kinds[kind].used += size;
}
