#include "lib/base/case_fold.h"

#include "lib/base/problem.h"

#include <stddef.h>

/* Capitals, in ascending order. A step of 2 is for where capitals and small letters alternate. */
static const struct capitals {
    uint16_t first;
    uint16_t last;
    uint16_t step;
    uint16_t first_folded;
} capitals[] = {
    {'A', 'Z', 1, 'a'},       {0xc0, 0xd6, 1, 0xe0},    {0xd8, 0xde, 1, 0xf8},
    {0x100, 0x12e, 2, 0x101}, {0x130, 0x130, 1, 'i'}, /* I with a dot */
    {0x131, 0x131, 1, 'i'},                           /* i without one */
    {0x132, 0x136, 2, 0x133}, {0x139, 0x147, 2, 0x13a}, {0x14a, 0x176, 2, 0x14b},
    {0x178, 0x178, 1, 0xff},  {0x179, 0x17d, 2, 0x17a}, {0x17f, 0x17f, 1, 's'}, /* the long s */
    {0x386, 0x386, 1, 0x3ac}, {0x388, 0x38a, 1, 0x3ad}, {0x38c, 0x38c, 1, 0x3cc},
    {0x38e, 0x38f, 1, 0x3cd}, {0x391, 0x3ab, 1, 0x3b1}, {0x3c2, 0x3c2, 1, 0x3c3}, /* final sigma */
    {0x400, 0x40f, 1, 0x450}, {0x410, 0x42f, 1, 0x430}, {0x48a, 0x4be, 2, 0x48b},
    {0x212a, 0x212a, 1, 'k'}, /* the Kelvin sign */
};

uint32_t case_fold(uint32_t point)
{
    for (size_t i = 0; i < COUNT(capitals) && point >= capitals[i].first; i++) {
        uint32_t offset = point - capitals[i].first;

        if (point <= capitals[i].last && offset % capitals[i].step == 0)
            return capitals[i].first_folded + offset;
    }
    return point;
}
