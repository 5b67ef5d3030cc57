/* A container cannot tell that a public address belongs to its host, so the engine names such
 * addresses in the environment. This checks that no `external` profile reaches them. */
#include "admin/diagnose/examine.h"

#include "lib/policy/catalog.h"
#include "lib/policy/neighbours.h"
#include "lib/policy/paths.h"
#include "lib/policy/reach.h"
#include "lib/policy/text.h"

#include <stdlib.h>
#include <string.h>

#define VARIABLE "SWITCHBOARD_LOCAL_ADDRESSES"

/* Whether an `external` profile reaches the address by default. Its `allow` rules are deliberate,
 * and so are ignored. Port 0 is tested because it matches no rule that covers only some ports. */
static bool counts_as_internet(struct profile profile, const struct range *place)
{
    profile.allow.count = 0;
    profile.limits_ports = false;
    return profile.network == NETWORK_EXTERNAL &&
           reach_permits(&profile, place->family, place->address, 0, PLACE_ELSEWHERE);
}

static bool is_neighbour(struct arena *arena, const struct range *place)
{
    struct problem ignored;
    struct ranges neighbours;

    if (!neighbours_read(arena, &neighbours, &ignored))
        return false;
    for (size_t index = 0; index < neighbours.count; index++)
        if (range_contains(&neighbours.items[index], place->family, place->address))
            return true;
    return false;
}

/* review_policy reports the profiles that cannot be read. */
static void examine_address(struct findings *findings, const char *address)
{
    struct arena *arena = findings->arena;
    struct problem problem;
    struct profile profile;
    struct list names;
    struct range place;

    if (strchr(address, '/') != NULL || range_parse(address, &place) != NULL) {
        findings_add(findings, LEVEL_ERROR,
                     VARIABLE " holds '%s'; give single IP addresses, with commas between them",
                     address);
        return;
    }
    if (is_neighbour(arena, &place) ||
        !catalog_names(arena, PROFILES_DIR, ".ini", &names, &problem))
        return;
    for (size_t index = 0; index < names.count; index++) {
        const char *name = names.items[index];

        if (profile_load(arena, name, &profile, &problem) && counts_as_internet(profile, &place))
            findings_add(findings, LEVEL_ERROR,
                         "%s is local, says " VARIABLE ", but the profile '%s' counts it as the "
                         "internet; list its network under 'lan' in %s.ini",
                         address, name, name);
    }
}

void local_addresses_examine(struct findings *findings)
{
    const char *given = getenv(VARIABLE);
    char *rest = given == NULL ? NULL : arena_format(findings->arena, "%s", given);

    findings->topic = "profiles";
    while (rest != NULL) {
        const char *address = text_trim(strsep(&rest, ","));

        if (address[0] != '\0')
            examine_address(findings, address);
    }
}
