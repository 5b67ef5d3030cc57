/* The part of lib/policy/tool_rules.h that applies the rules. */
#include "lib/policy/tool_rules.h"

#include "lib/base/hidden.h"

#include <string.h>

/* A server that trims a name would run a tool other than the one that was judged. */
static bool is_plain_name(const char *name)
{
    size_t length = strlen(name);

    return length > 0 && length <= TOOL_RULES_MAX_NAME && name[0] != ' ' &&
           name[length - 1] != ' ' && !hidden_is_in(name);
}

struct tool_verdict tool_rules_judge(const struct tool_rules *rules, const char *name,
                                     enum pin_state pin)
{
    if (!rules->enabled)
        return (struct tool_verdict){0};
    if (!is_plain_name(name))
        return (struct tool_verdict){"name", NULL,
                                     "has a name that is empty, too long or partly hidden"};

    const char *denial = tool_patterns_find(PATTERN_RESTRICTS, &rules->deny, name);

    if (denial != NULL)
        return (struct tool_verdict){"deny", denial, "is denied"};
    if (rules->has_allow && tool_patterns_find(PATTERN_ALLOWS, &rules->allow, name) == NULL)
        return (struct tool_verdict){"allow", NULL, "is not among those allowed"};
    if (rules->pin && pin == PIN_NEW)
        return (struct tool_verdict){"pin", NULL, "has not been pinned"};
    if (rules->pin && pin == PIN_CHANGED)
        return (struct tool_verdict){"pin", NULL, "has changed since it was pinned"};
    if (rules->read_only && pin != PIN_SAME_READ_ONLY)
        return (struct tool_verdict){"read_only", NULL, "is not pinned as read-only"};
    return (struct tool_verdict){0};
}
