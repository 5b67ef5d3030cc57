#include "lib/wire/admin_launch.h"
#include "jail/builder/builder.h"
#include "lib/plan/parts.h"
#include "lib/policy/variables.h"

#include <string.h>
#include <unistd.h>

void admin_launch_replace_program(struct launch *launch)
{
    const struct list *environment = &launch->input.caller_environment;
    const char *terminal = variables_get(environment, "TERM");
    struct list words = {0};

    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], ADMIN_LAUNCH_WORD, strlen(ADMIN_LAUNCH_WORD)) == 0)
            list_append(&launch->arena, &words, environment->items[i] + strlen(ADMIN_LAUNCH_WORD));
    if (words.count == 0)
        return;
    launch->plan.command = words;
    launch->manifest.tools.enabled = false; /* a shell speaks no MCP */
    launch->takes_terminal = isatty(STDIN_FILENO);
    if (launch->takes_terminal && terminal != NULL)
        plan_set_variable(&launch->arena, &launch->plan, "TERM", terminal, ORIGIN_CALLER);
}
