#include "admin/parser/library.h"

#include "lib/base/strings.h"

#include <limits.h>
#include <sys/stat.h>

/* False for a message that the task would not send. */
static bool note_message(struct arena *arena, const struct message *message,
                         struct library *library)
{
    if (message->size >= PATH_MAX)
        return false;
    switch (message->kind) {
    case MESSAGE_NEEDED:
        list_append(arena, &library->needed, arena_format(arena, "%s", message->bytes));
        return true;
    case MESSAGE_RUNPATH:
    case MESSAGE_RPATH:
        library->has_runpath_entry |= message->kind == MESSAGE_RUNPATH;
        if (message->kind == MESSAGE_RUNPATH || !library->has_runpath_entry)
            library->run_path = string_split(arena, message->bytes, ":");
        return true;
    case MESSAGE_LIBRARY_FAULT:
        library->fault = (unsigned char)message->bytes[0];
        return library->fault <= LIBRARY_NO_FAULT;
    default:
        return false;
    }
}

static bool receive_library(struct arena *arena, struct parser *parser, struct library *library,
                            struct problem *problem)
{
    for (size_t count = 0; count <= LIBRARY_MAX_ENTRIES; count++) {
        struct message message;

        if (!parser_receive(parser, &message, problem))
            return false;

        bool is_valid = note_message(arena, &message, library);

        message_free(&message);
        if (!is_valid)
            break;
        if (message.kind == MESSAGE_LIBRARY_FAULT)
            return true;
    }
    return parser_refuse_message(problem);
}

bool library_inspect(struct arena *arena, int descriptor, struct library *library,
                     struct problem *problem)
{
    struct parser parser;
    struct stat status;

    /* The parser gets no descriptor of a device or a folder. */
    *library = (struct library){.fault = LIBRARY_NOT_ELF};
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return true;

    bool good = parser_start(&parser, TASK_LIBRARY, "", descriptor, problem) &&
                receive_library(arena, &parser, library, problem);

    parser_stop(&parser);
    return good;
}
