#include "lib/wire/status.h"

#include "lib/base/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void status_send(enum status_kind kind, uint64_t number, const char *text)
{
    char prefix[32];

    snprintf(prefix, sizeof prefix, "%c%c%" PRIu64 " ", STATUS_MARK, kind, number);
    /* A limit that the supervisor never hears of would not be kept. EPIPE is no such loss: the
     * builder stops listening to the proxy's loader, and a jail does not outlive its supervisor. */
    if (!escape_write_line(STDERR_FILENO, prefix, text) && errno != EPIPE)
        _exit(EXIT_REFUSED);
}

void status_fail(const struct problem *problem)
{
    status_send(STATUS_FAILURE, (uint64_t)problem->exit_code, problem->text);
    _exit(problem->exit_code);
}

void status_die(const char *format, ...)
{
    struct problem problem = {.exit_code = EXIT_REFUSED};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    status_fail(&problem);
}
