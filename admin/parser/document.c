#include "admin/parser/document.h"

#include "admin/parser/tree.h"
#include "lib/os/file.h"

#include <errno.h>
#include <fcntl.h>

static json_t *receive_document(struct parser *parser, bool keeps_numbers, struct problem *problem)
{
    struct message message;
    json_t *document = NULL;

    if (!parser_receive(parser, &message, problem))
        return NULL;
    if (message.kind == MESSAGE_TREE)
        document = tree_decode(message.bytes, message.size, keeps_numbers);
    if (message.kind == MESSAGE_REJECTED) {
        errno = EBADMSG;
        problem_set(problem, "%s", message.bytes);
    } else if (document == NULL) {
        parser_refuse_message(problem);
    }
    message_free(&message);
    return document;
}

json_t *document_parse_descriptor(enum parser_task task, int descriptor, const char *name,
                                  struct problem *problem)
{
    struct parser parser;
    json_t *document = parser_start(&parser, task, name, descriptor, problem)
                           ? receive_document(&parser, task == TASK_PINS, problem)
                           : NULL;

    parser_stop(&parser);
    return document;
}

json_t *document_parse(enum parser_task task, const char *bytes, size_t size, const char *name,
                       struct problem *problem)
{
    int descriptor = file_in_memory_of_size(bytes, size);
    json_t *document = document_parse_descriptor(task, descriptor, name, problem);

    file_close(descriptor);
    return document;
}

json_t *document_parse_file(enum parser_task task, const char *path, struct problem *problem)
{
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (descriptor < 0) {
        problem_set(problem, "unable to open %s: %m", path);
        problem->error_number = EBADMSG;
        return NULL;
    }

    json_t *document = document_parse_descriptor(task, descriptor, path, problem);

    file_close(descriptor);
    return document;
}

bool document_is_at_fault(const struct problem *problem)
{
    return problem->error_number == EBADMSG;
}
