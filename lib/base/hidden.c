#include "lib/base/hidden.h"

#include "lib/base/problem.h"
#include "lib/base/utf8.h"

#include <string.h>

static const struct {
    uint32_t first;
    uint32_t last;
} ranges[] = {
    {0x00, 0x1f},        /* controls */
    {0x7f, 0xa0},        /* more of them, and the no-break space */
    {0xad, 0xad},        /* the soft hyphen */
    {0x34f, 0x34f},      /* the grapheme joiner */
    {0x61c, 0x61c},      /* the Arabic letter mark */
    {0x115f, 0x1160},    /* Hangul fillers */
    {0x1680, 0x1680},    /* the Ogham space */
    {0x17b4, 0x17b5},    /* Khmer's inherent vowels */
    {0x180b, 0x180f},    /* Mongolian selectors */
    {0x2000, 0x200f},    /* spaces, joiners and marks of direction */
    {0x2028, 0x202f},    /* separators and overrides of direction */
    {0x205f, 0x206f},    /* invisible operators and isolates */
    {0x2800, 0x2800},    /* blank Braille */
    {0x3000, 0x3000},    /* the ideographic space */
    {0x3164, 0x3164},    /* a Hangul filler */
    {0xe000, 0xf8ff},    /* private use */
    {0xfdd0, 0xfdef},    /* not characters */
    {0xfe00, 0xfe0f},    /* variation selectors */
    {0xfeff, 0xfeff},    /* the byte-order mark */
    {0xffa0, 0xffa0},    /* a Hangul filler */
    {0xfff0, 0xffff},    /* specials */
    {0x1bca0, 0x1bca3},  /* shorthand's format controls */
    {0x1d173, 0x1d17a},  /* music's format controls */
    {0x40000, 0x10ffff}, /* unassigned planes, tags, more selectors and private use */
};

bool hidden_is_character(uint32_t point)
{
    for (size_t i = 0; i < COUNT(ranges) && point >= ranges[i].first; i++)
        if (point <= ranges[i].last)
            return true;
    return false;
}

bool hidden_is_in(const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        uint32_t point;
        size_t size = utf8_decode(text, left, &point);

        if (size == 0 || hidden_is_character(point))
            return true;
        text += size;
        left -= size;
    }
    return false;
}
