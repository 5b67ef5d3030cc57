/* Every section and key of the policy files. */
#pragma once

#include "lib/policy/ini.h"

extern const struct ini_key schema_profile[];
extern const struct ini_key schema_manifest[];
