#include "gateway/journal.h"

#include "lib/base/escape.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool journal_is_debugging;

__attribute__((format(printf, 2, 0))) static void write_line(const char *prefix, const char *format,
                                                             va_list arguments)
{
    struct pollfd errors = {.fd = STDERR_FILENO, .events = POLLOUT};
    char text[LINE_SIZE];

    vsnprintf(text, sizeof text, format, arguments);
    if (poll(&errors, 1, 0) == 1)
        escape_write_line(STDERR_FILENO, prefix, text);
}

void journal_write(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(GATEWAY_PREFIX, format, arguments);
    va_end(arguments);
}

void journal_debug(const char *format, ...)
{
    va_list arguments;

    if (!journal_is_debugging)
        return;
    va_start(arguments, format);
    write_line(GATEWAY_PREFIX "debug: ", format, arguments);
    va_end(arguments);
}

void journal_die(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(GATEWAY_PREFIX, format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}
