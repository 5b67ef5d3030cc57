/* The names of profiles, plugins and instances. */
#pragma once

#include <stdbool.h>

enum {
    NAME_SIZE = 65
};

/* 1 to 64 of a-z 0-9 _ -, starting with a letter or digit. */
bool name_is_valid(const char *name);

/* The same, with capitals too. */
bool name_is_valid_instance(const char *name);
