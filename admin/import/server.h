/* Steps that fill in a server, shared by the readers of its entry and of its command line. */
#pragma once

#include "admin/import/client_config.h"

/* Marks the server as refused, and returns false for the caller to return in turn. */
bool server_refuse(struct server *server, const char *reason);

/* Files a variable under secrets, or under what the client passes. A NULL value is inherited. */
bool server_set_variable(struct arena *arena, struct server *server, const char *name,
                         const char *value);
bool server_set_variables(struct arena *arena, struct server *server, const struct list *variables);

void server_want_path(struct server *server, const char *host, const char *inside, bool writable);

/* Whether the text holds a ${...} that only the client can fill in. */
bool server_has_reference(const char *text);

/* Takes the words from that index on as the server's arguments, and notes the paths among them. */
bool server_take_arguments(struct arena *arena, struct server *server, const struct list *words,
                           size_t first);

/* The options of a program that starts servers. Each array ends with NULL. */
struct runner_options {
    const char *runner;
    const char *const *switches;
    const char *const *valued;
    const char *const *also_valued; /* may be NULL */
};

/* Reads options from words[*next] on into `found` as "OPTION=value", and leaves *next at the first
 * operand, which must exist. An option that the tables lack is refused rather than dropped. */
bool server_read_options(struct arena *arena, struct server *server,
                         const struct runner_options *options, const struct list *words,
                         size_t *next, struct list *found);

/* The values of those options among the ones found, in order. */
struct list server_option_values(struct arena *arena, const struct list *found,
                                 const char *const *names);

/* These convert a command line, given the entry's variables. */
bool server_read_command(struct arena *arena, struct server *server, struct list words,
                         struct list variables);
bool server_read_docker_run(struct arena *arena, struct server *server, const struct list *words,
                            size_t next, const struct list *variables);
