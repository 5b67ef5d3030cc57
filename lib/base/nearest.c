/* Guesses what a misspelt word was meant to be. */
#include "lib/base/strings.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_WORD = 64,
    SHORTEST_ABBREVIATION = 3,
};

static bool same(char left, char right)
{
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

/* The fewest insertions, deletions, replacements and swaps of neighbours between two words. */
static size_t distance(const char *left, const char *right)
{
    size_t rows = strlen(left);
    size_t columns = strlen(right);
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};

    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return SIZE_MAX;
    for (size_t row = 0; row <= rows; row++) {
        for (size_t column = 0; column <= columns; column++) {
            size_t best = row + column;

            if (row > 0 && column > 0) {
                best = MIN(cost[row - 1][column], cost[row][column - 1]) + 1;
                best =
                    MIN(best, cost[row - 1][column - 1] + !same(left[row - 1], right[column - 1]));
            }
            if (row > 1 && column > 1 && same(left[row - 1], right[column - 2]) &&
                same(left[row - 2], right[column - 1]))
                best = MIN(best, cost[row - 2][column - 2] + 1);
            cost[row][column] = best;
        }
    }
    return cost[rows][columns];
}

static bool is_near(const char *typed, const char *word, size_t edits)
{
    size_t shorter = MIN(strlen(typed), strlen(word));

    return edits <= MAX(shorter / 3, 1) ||
           (shorter >= SHORTEST_ABBREVIATION && strncasecmp(typed, word, shorter) == 0);
}

const char *strings_nearest(const char *typed, const struct list *words)
{
    const char *nearest = NULL;
    size_t fewest = SIZE_MAX;

    for (size_t index = 0; index < words->count; index++) {
        size_t edits = distance(typed, words->items[index]);

        if (edits < fewest && is_near(typed, words->items[index], edits)) {
            nearest = words->items[index];
            fewest = edits;
        }
    }
    return nearest;
}
