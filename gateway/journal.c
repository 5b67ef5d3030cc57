#include "gateway/journal.h"

#include "gateway/errand.h"
#include "lib/base/escape.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((format(printf, 1, 0))) static void write_line(const char *format, va_list arguments)
{
    struct pollfd errors = {.fd = STDERR_FILENO, .events = POLLOUT};
    char text[LINE_SIZE];

    vsnprintf(text, sizeof text, format, arguments);
    if (poll(&errors, 1, 0) == 1)
        escape_write_line(STDERR_FILENO, GATEWAY_PREFIX, text);
}

void journal_write(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

void journal_die(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}
