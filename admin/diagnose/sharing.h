/* Says beforehand which launches with an instance lib/policy/sharing.h will refuse. */
#pragma once

#include "admin/diagnose/findings.h"
#include "lib/policy/client.h"

/* For `client add`. Fails if none of the client's users could start one of its plugins, and warns
 * on stderr if only those who send a token could. */
bool sharing_check_client(struct arena *arena, const struct client *client,
                          struct problem *problem);

/* For `check`: the same for every client of the plugin. Without one, a refusal is only noted. */
void sharing_review(struct findings *findings, const struct manifest *manifest);

/* For `explain`: appends a sentence for each cause for which such a launch would be refused. */
void sharing_add_notes(struct arena *arena, const struct manifest *manifest, struct list *notes);
