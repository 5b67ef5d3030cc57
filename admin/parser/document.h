/* Has the confined parser read one JSON document. */
#pragma once

#include "admin/parser/parser.h"

/* The task is one of those up to TASK_PINS. `name` stands for the document in the problem's text.
 * Each function returns a value for the caller to json_decref, or NULL. */
json_t *document_parse(enum parser_task task, const char *bytes, size_t size, const char *name,
                       struct problem *problem);
json_t *document_parse_descriptor(enum parser_task task, int descriptor, const char *name,
                                  struct problem *problem);
json_t *document_parse_file(enum parser_task task, const char *path, struct problem *problem);

/* After a failure: whether the document is missing or is not valid, so that a caller may word that
 * in its own way. Otherwise the parser itself failed, and the problem should stay as it is. */
bool document_is_at_fault(const struct problem *problem);
