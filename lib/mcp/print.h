/* Shows a person what a plugin said. Control characters in its text are escaped, so that it cannot
 * drive the terminal. For commands: the libraries print nothing. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Text of any bytes, with its newlines and tabs kept. */
void print_text(FILE *stream, const char *bytes, size_t size);

/* The same for a string, with each line indented. */
void print_indented(FILE *stream, const char *text);

/* One line of JSON, with every number as it was parsed. False if memory ran out. */
bool print_json(FILE *stream, const json_t *value);

/* An array of tools, resources or prompts: names, descriptions and arguments. */
void print_list(FILE *stream, const json_t *items);

/* The result of a tool, a resource or a prompt. Returns false if it says "isError". */
bool print_result(FILE *stream, const json_t *result);
