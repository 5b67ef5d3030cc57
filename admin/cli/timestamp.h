/* A point in time, as people type one. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* An age such as 90s, 10m, 2h, 7d or 4w. Gives the time that long ago. */
bool timestamp_read_age(const char *text, time_t *timestamp);

/* An age, "today", "yesterday", or DATE[ HH:MM[:SS]] with a blank or a T, in local time unless Z or
 * an offset follows. */
bool timestamp_read(const char *text, time_t *timestamp);
