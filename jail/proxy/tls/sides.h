/* How each side of a connection begins. struct tls_library says what these do. */
#pragma once

#include "jail/proxy/tls.h"

SSL *authority_impersonate(struct authority *authority, const struct destination *destination);
const char *authority_advice(void);

SSL *verifier_expect(struct verifier *verifier, const struct destination *destination);
const char *verifier_failure(const SSL *tls);
