/* Starts a program with no blocked or ignored signal, and no descriptor but those given. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct clean_start {
    const char *const *command; /* its first word is looked up in PATH unless it holds a slash */
    const char *const *environment;
    const int *descriptors; /* they become 0, 1, 2 and so on */
    int descriptor_count;
    bool has_own_session;
};

/* Returns the child, or -1 with errno set. */
pid_t clean_start(const struct clean_start *start);
