/* Checks the gateway's clients against what is installed, and edits their files. */
#pragma once

#include "admin/store/edit.h"
#include "lib/policy/client.h"

/* Refuses a client with a plugin that the gateway could not start for it, with unusable keys, or
 * that fails clients_check_tokens. */
bool clients_check(struct arena *arena, const struct client *client, struct problem *problem);

/* Refuses a file that the gateway's user cannot read. */
bool clients_check_readable(const char *path, struct problem *problem);

/* Refuses a client that would accept the same tokens as another installed one. */
bool clients_check_tokens(struct arena *arena, const struct client *client,
                          struct problem *problem);

bool clients_check_installed(struct arena *arena, const char *name, struct problem *problem);

/* Reads text as the file of that client. */
bool clients_read_text(struct arena *arena, const char *name, const char *text,
                       struct client *client, struct problem *problem);

/* Takes the lock, and reads the installed file into an edit that has its arena and problem. */
bool clients_begin_edit(struct edit *edit, const char *name);

/* Writes the text back, if it is a valid client. */
bool clients_save_edit(const struct edit *edit, const char *name, struct client *client);
