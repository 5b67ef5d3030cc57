/* Which keys of a JSON Web Key Set the gateway uses. `switchboard` asks too, to warn beforehand. */
#pragma once

#include "lib/mcp/json.h"

/* Takes the path of a key set in which there is none. */
#define SIGNING_KEY_MISSING "%s is not a key set in JSON with an RSA or EC key that signs"

/* Whether it is a public RSA or EC key for signatures, of a size that is quick to check. */
bool signing_key_is_usable(const json_t *key);
