#include "lib/plan/instance_folder.h"

#include "lib/base/strings.h"
#include "lib/policy/name.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_CALLER = NAME_SIZE - 2 /* a longer name may have been cut short on its way here */
};

const char *instance_folder_caller(struct arena *arena, const char *name, uid_t uid)
{
    return string_is_made_of(name, "._-@") && strlen(name) <= LONGEST_CALLER
               ? name
               : arena_format(arena, "+%u", uid);
}

const char *instance_folder_claim_name(struct arena *arena, const char *instance)
{
    return arena_format(arena, ".%s.caller", instance);
}

const char *instance_folder_claim_line(struct arena *arena, const char *caller)
{
    return arena_format(arena, "1 %s\n", caller);
}

enum instance_claim instance_folder_read_claim(struct arena *arena, int base, const char *instance,
                                               const char *caller)
{
    int file = openat(base, instance_folder_claim_name(arena, instance),
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char text[2 * LONGEST_CALLER] = "";

    if (file < 0)
        return errno == ENOENT ? CLAIM_NONE : CLAIM_UNREADABLE;

    ssize_t length = read(file, text, sizeof text - 1);

    close(file);
    if (length <= 0) /* a launch that was killed may leave an empty file */
        return length == 0 ? CLAIM_NONE : CLAIM_UNREADABLE;

    /* An administrator may have edited it. */
    struct list words = string_split(arena, string_before(arena, text, "\n"), " \t\r");

    return words.count == 2 && strcmp(words.items[0], "1") == 0 &&
                   strcmp(words.items[1], caller) == 0
               ? CLAIM_OWN
               : CLAIM_OTHERS;
}
