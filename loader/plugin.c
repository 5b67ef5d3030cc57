#include "loader/loader.h"

#include "lib/base/escape.h"
#include "lib/base/problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void plugin_fail(const struct loader_config *config, const char *format, ...)
{
    char text[LINE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    escape_write_line(STDERR_FILENO, config->header.line_prefix, text);
    _exit(EXIT_CANNOT_LOAD);
}
