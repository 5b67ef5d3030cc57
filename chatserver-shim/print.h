/* Shows what a plugin said to a person. For commands; not part of the shared library. Control
 * characters in the plugin's text are escaped, so that it cannot drive the terminal. */
#pragma once

#include "chatserver-shim/chatshim.h"

#include <stdio.h>

/* Text of any bytes, with its newlines and tabs kept. */
void print_text(FILE *stream, const char *bytes, size_t size);

/* One line of JSON. */
void print_json(FILE *stream, const json_t *value);

/* The array from chatshim_list_tools or another list: names, descriptions and arguments. */
void print_list(FILE *stream, const json_t *items);

/* The result of a tool, a resource or a prompt. Returns false if it says "isError". */
bool print_result(FILE *stream, const json_t *result);

/* "PROGRAM: message", then the end of the plugin's stderr unless the session is NULL. */
void print_failure(FILE *stream, const char *program, struct chatshim *session,
                   const struct chatshim_error *error);

/* The exit code, 1 to 127, with which chatserver-shim reports this error. */
int print_exit_code(const struct chatshim_error *error);
