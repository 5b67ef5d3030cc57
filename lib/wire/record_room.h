/* Blocks that are allocated past the end of the record's file, so that lines can be appended even
 * while others have filled the disk. */
#pragma once

#include <stdint.h>

/* How many bytes can still be appended without a new block. */
uint64_t record_room_left(int file);

/* Allocates more once half is used, as far as the disk allows. */
void record_room_renew(int file);
