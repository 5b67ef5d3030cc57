/* TOML, by way of Python's tomllib in the confined parser. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

#include <jansson.h>

#define TOML_PYTHON "/usr/bin/python3"

/* The same document as JSON, or NULL. The path is for messages, and no problem quotes the text. */
json_t *toml_parse(struct arena *arena, const char *bytes, size_t length, const char *path,
                   struct problem *problem);

/* A document of tables, as TOML in ASCII. */
bool toml_write(struct arena *arena, const json_t *document, const char **text,
                struct problem *problem);
