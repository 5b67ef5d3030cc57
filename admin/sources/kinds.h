/* What each kind of source does for release_foresee, release_build and for an update. */
#pragma once

#include "admin/sources/release.h"

/* These get a job that has not begun. */
bool npm_foresee(struct job *job, const struct source_request *source);
bool python_foresee(struct job *job, const struct source_request *source);
bool image_foresee(struct job *job, const struct source_request *source);

bool npm_build(struct job *job, struct release *release);
bool python_build(struct job *job, struct release *release);
bool image_build(struct job *job, struct release *release);

/* The reference for that version of the same server, or with NULL for its newest. These return
 * NULL where the recorded source does not say. */
const char *npm_next(struct arena *arena, const struct release *release, const char *version);
const char *python_next(struct arena *arena, const struct release *release, const char *version);
const char *image_next(struct arena *arena, const struct release *release, const char *version);
