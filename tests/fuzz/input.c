#include "tests/fuzz/input.h"

#include "lib/base/escape.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

int input_file(const uint8_t *data, size_t size)
{
    static int file = -1;
    if (file < 0)
        file = memfd_create("input", MFD_CLOEXEC);
    bool written = ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size;
    assert(written);
    return file;
}

void input_check_refusal(const struct problem *problem)
{
    assert(problem->exit_code == EXIT_REFUSED);
    assert(problem->text[0] != '\0');
    char line[LINE_SIZE];
    escape_string(line, sizeof line, problem->text);
    for (const char *at = line; *at; at++)
        assert((unsigned char)*at >= ' ' && *at != '\177');
}
