#include "lib/policy/name.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

static bool is_made_of(const char *name, const char *characters)
{
    size_t length = strspn(name, characters);

    return length > 0 && length < NAME_SIZE && name[length] == '\0' && !strchr("_-", name[0]);
}

bool name_is_valid(const char *name)
{
    return is_made_of(name, NAME_CHARACTERS);
}

bool name_is_valid_instance(const char *name)
{
    return is_made_of(name, NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
}
