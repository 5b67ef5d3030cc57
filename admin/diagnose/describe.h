/* A preview as the JSON that `explain` prints. */
#pragma once

#include "admin/diagnose/preview.h"

#include <jansson.h>

/* It holds no secret's value. docs/switchboard.md lists the fields. */
json_t *describe_preview(const struct preview *preview);
