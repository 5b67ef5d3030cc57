/* What each kind of source does for release_preflight, release_build and for an update. */
#pragma once

#include "admin/sources/release.h"

/* Checks that need no download. The job has no draft yet. */
bool npm_preflight(struct job *job, const struct source_request *source);
bool python_preflight(struct job *job, const struct source_request *source);
bool image_preflight(struct job *job, const struct source_request *source);

bool npm_build(struct job *job, struct release *release);
bool python_build(struct job *job, struct release *release);
bool image_build(struct job *job, struct release *release);

/* The reference for that version of the same server, or with NULL for its newest. These return
 * NULL where the recorded source does not say. */
const char *npm_next(struct arena *arena, const struct release *release, const char *version);
const char *python_next(struct arena *arena, const struct release *release, const char *version);
const char *image_next(struct arena *arena, const struct release *release, const char *version);
