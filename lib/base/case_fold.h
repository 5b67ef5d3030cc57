/* Letter case without a locale, which the guard's empty jail does not have. */
#pragma once

#include <stdint.h>

/* The lower-case form of a letter of ASCII, Latin-1, Latin Extended-A, Greek or Cyrillic. Any other
 * character is returned as it is. */
uint32_t case_fold(uint32_t point);
