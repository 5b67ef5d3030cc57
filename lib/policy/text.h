/* Text files as editors save them: with or without a byte-order mark, with any line ending. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

enum {
    TEXT_MAX_FILE = 1024 * 1024,
    TEXT_MAX_LINE = 16 * 1024,
};

struct text {
    const char *path;
    char *rest;    /* what text_next_line has not returned yet */
    unsigned line; /* the number of the line that it returned last */
};

/* Reads the descriptor from its start. No problem quotes the file, which may hold secrets. */
bool text_read(struct arena *arena, int descriptor, const char *path, struct text *text,
               struct problem *problem);

/* Gives the next line, trimmed, or NULL at the end. */
bool text_next_line(struct text *text, char **line, struct problem *problem);

/* The bytes of the blank that starts the string, or 0. A blank is a space, a tab, or the no-break
 * space of text that was copied from a web page. */
size_t text_blank_length(const char *string);

/* Cuts blanks from both ends, in place. */
char *text_trim(char *string);

/* Whether the string is UTF-8 with no control character but the tab. */
bool text_is_plain(const char *string);

/* Whether one pair of quotes encloses the whole string. */
bool text_is_quoted(const char *string);

/* The string without such a pair. */
const char *text_unquote(struct arena *arena, const char *string);
