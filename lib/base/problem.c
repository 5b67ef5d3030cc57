#include "lib/base/problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

bool problem_set(struct problem *problem, const char *format, ...)
{
    va_list arguments;

    problem->exit_code = EXIT_REFUSED;
    problem->error_number = errno;
    problem->line = 0;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return false;
}
