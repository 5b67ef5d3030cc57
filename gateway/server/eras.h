/* Says to a client of one era what a plugin of either has said, and the other way round. */
#pragma once

#include "gateway/server/message.h"

/* The questions that a client can answer. A session's ID holds a set of these. */
enum ability {
    ABILITY_SAMPLING = 1,
    ABILITY_SAMPLING_TOOLS = 2,
    ABILITY_SAMPLING_CONTEXT = 4,
    ABILITY_FORM = 8,
    ABILITY_URL = 16,
    ABILITY_ROOTS = 32,
};

unsigned eras_abilities_of(const json_t *capabilities);
json_t *eras_capabilities_of(unsigned abilities);

/* What it takes to answer a plugin's request, or 0 if no client could. */
unsigned eras_ability_for(const char *method, const json_t *params);

/* The revisions that the gateway speaks, the newest first. */
json_t *eras_versions(void);

/* The legacy revision to agree on with a client that asks for this one. */
enum revision eras_agree(const json_t *asked);

/* `server` is as chatshim_server gives it. */
json_t *eras_initialize_result(const json_t *server, enum revision revision);
json_t *eras_discover_result(const json_t *server);

/* These change their first argument in place. */
void eras_remove_modern_meta(json_t *params);
void eras_result_for_modern(json_t *result, const struct method *method, const json_t *server);
void eras_result_for_legacy(json_t *result);

/* Returns the HTTP status. */
unsigned eras_error_for_modern(json_t *error);
void eras_error_for_legacy(json_t *error, const struct method *method);
