/* How a file adds a command to `switchboard`. */
#pragma once

struct command {
    const char *name;                  /* one word or two: "doctor", "plugin add" */
    const char *usage;                 /* what follows the name */
    const char *summary;               /* one sentence for --help */
    int (*run)(int argc, char **argv); /* argv[0] is the name's last word; returns the exit code */
};

/* The linker gathers these into the table that main searches. */
#define COMMAND(function, name, usage, summary)                                    \
    static const struct command function##_row = {name, usage, summary, function}; \
    static const struct command *const function##_pointer                          \
        __attribute__((section("commands"), used, retain)) = &function##_row

enum {
    COMMAND_OK = 0,
    COMMAND_FAILED = 1,
    COMMAND_MISUSED = 2,
};

/* Prints "switchboard: " and the escaped message on stderr, and returns COMMAND_FAILED. */
int command_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
