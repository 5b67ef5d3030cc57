/* Values that are yes or no. */
#pragma once

#include "policy/ini.h"

/* Takes yes, true, on, 1 and their opposites, in any case. A NULL entry keeps the value. */
bool boolean_read(const struct ini_entry *entry, bool *value, struct problem *problem);
