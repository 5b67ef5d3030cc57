#include "jail/supervisor/supervisor.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

void output_copy_accept(struct output_copies *copies, int descriptor)
{
    if (copies->count == OUTPUT_COPY_MOST) {
        close(descriptor);
        return;
    }

    struct output_copy *copy = &copies->items[copies->count];

    if (!copy->has_file) {
        *copy = (struct output_copy){.file = descriptor, .has_file = true};
        return;
    }
    /* The plugin can open the pipe to read too, and take what we were about to. */
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
    copy->pipe = descriptor;
    copies->count++;
}

/* What the file does not take is dropped, so a plugin outlives a full disk under its log. */
static void write_to_file(const struct handoff *handoff, struct output_copy *copy,
                          const char *bytes, size_t length)
{
    char warning[LINE_SIZE];
    ssize_t count;

    while (length > 0 && (count = write(copy->file, bytes, length)) > 0) {
        bytes += count;
        length -= (size_t)count;
    }
    if (length == 0 || copy->has_failed)
        return;
    copy->has_failed = true;
    snprintf(warning, sizeof warning,
             "some of the plugin's output is lost, since its file cannot be written: %m; check "
             "that file and its disk");
    caller_tell(handoff, warning);
}

void output_copy_run(const struct handoff *handoff, struct output_copy *copy)
{
    static char bytes[64 << 10];
    int waiting = 0;
    ssize_t count;

    ioctl(copy->pipe, FIONREAD, &waiting);
    while (waiting > 0 && (count = read(copy->pipe, bytes, sizeof bytes)) > 0) {
        write_to_file(handoff, copy, bytes, (size_t)count);
        waiting -= (int)count;
    }
}
