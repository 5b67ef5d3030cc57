#include "admin/cli/prompt.h"

#include <bsd/readpassphrase.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    TERMINAL_LINE = 4095 /* the kernel drops what is typed beyond this */
};

bool prompt_secret(struct arena *arena, const char *name, char **value, struct problem *problem)
{
    *value = arena_allocate(arena, TERMINAL_LINE + 1);
    fflush(stdout);
    if (readpassphrase(arena_format(arena, "Value of %s (not shown): ", name), *value,
                       TERMINAL_LINE + 1, RPP_ECHO_OFF) == NULL)
        return problem_set(problem, "cannot read the terminal: %m; pipe the value in");
    return strlen(*value) < TERMINAL_LINE ||
           problem_set(problem, "the value is too long for a terminal; pipe it in");
}

bool prompt_confirm(const char *question)
{
    char answer[8];

    fflush(stdout);
    return readpassphrase(question, answer, sizeof answer, RPP_ECHO_ON) != NULL &&
           (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0);
}
