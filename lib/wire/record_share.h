/* Each user's daily share of the record, so that no user and no plugin can fill the record's disk
 * and thereby stop everyone's launches. All of a user's guards and proxies draw on the same share.
 *
 * What has been drawn is a file of the per-user store, which they can read and append to. Each
 * entry reserves some room before it is used, so there is no lock, and a kill loses nothing. */
#pragma once

#include "lib/wire/record.h"

enum share_kind {
    SHARE_ACTIVITY, /* calls that pass, their results, and hosts that were reached */
    SHARE_REFUSALS,
    SHARE_KIND_COUNT,
};

/* Added to an entry's kind if it was drawn on the record's own room; see lib/wire/record_room.h. */
#define SHARE_FROM_ROOM 0x80

enum {
    RECORD_SHARE_FORMAT = 1
};

/* In the host's byte order. Its size divides a block's, so a full disk takes all of it or none. */
struct share_entry {
    uint8_t format;
    uint8_t kind;
    uint16_t kibibytes;
    uint32_t day; /* since 1970, in UTC */
};

uint32_t record_share_today(void);

/* Start with the two descriptors alone. With -1 as `file`, as in a trial, there is always room. */
struct record_share {
    int file;
    int record_file;
    uint32_t day; /* of `drawn` */
    struct {
        uint64_t drawn;           /* by all of the user's jails, when the file was last read */
        uint64_t drawn_from_room; /* likewise */
        uint64_t reserved;        /* by this process, in all */
        uint64_t used;            /* likewise */
    } kinds[SHARE_KIND_COUNT];
};

enum share_state {
    SHARE_HAS_ROOM,
    SHARE_IS_SPENT,
    SHARE_FAILED, /* with errno */
};

/* Whether another line may be written. It reserves more room if need be. */
enum share_state record_share_check(struct record_share *share, enum share_kind kind);

/* Counts the bytes of a line that has been written. */
void record_share_charge(struct record_share *share, enum share_kind kind, size_t size);
