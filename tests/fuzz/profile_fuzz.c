#include "lib/policy/profile.h"
#include "tests/fuzz/input.h"

#include <assert.h>
#include <string.h>

/* The firewall's rules are written from this text, so it must mean the same range. */
static void check_ranges(const struct ranges *ranges)
{
    for (size_t index = 0; index < ranges->count; index++) {
        const struct range *range = &ranges->items[index];
        char text[RANGE_TEXT_SIZE];
        struct range again;
        range_format(range, text);
        const char *refusal = range_parse(text, &again);
        assert(!refusal);
        assert(again.family == range->family && again.prefix == range->prefix);
        assert(range_contains(&again, range->family, range->address));
        assert(range->ports.first <= range->ports.last || range->ports.first == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct problem problem = {0};
    struct profile profile;
    if (profile_read(&arena, input_file(data, size), "fuzz.ini", "fuzz", &profile, &problem)) {
        assert(profile.user[0] != '\0' && !strchr(profile.user, '\n'));
        assert(profile.limits.nice <= 19);
        check_ranges(&profile.allow);
        check_ranges(&profile.deny);
        check_ranges(&profile.lan);
    } else {
        input_check_refusal(&problem);
    }
    arena_free(&arena);
    return 0;
}
