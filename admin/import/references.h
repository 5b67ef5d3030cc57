/* The forms in which clients write "fill this in when you start the server":
 *
 *   ${NAME}, ${NAME:-default}     Claude Code, Gemini CLI
 *   ${env:NAME}, ${input:ID}      VS Code, Cursor
 *   $NAME                         Gemini CLI
 *   {env:NAME}, {file:PATH}       opencode */
#pragma once

#include "admin/import/client_config.h"

/* Fills in those that stand for the home and the project, where these are known, and a leading ~.
 */
const char *references_expand(struct arena *arena, const struct client_context *context,
                              const char *text);

/* Whether the text holds one that only the client can fill in. */
bool references_in(const struct client_context *context, const char *text);

/* Whether the text is a single reference and nothing else, and so is safe to print. Text beside a
 * reference, or a default value within it, may be a secret. */
bool references_is_pure(struct arena *arena, const struct client_context *context,
                        const char *text);

/* Whether it is a drive's path, a share's, or begins with a %NAME%. */
bool references_is_for_windows(const char *text);
