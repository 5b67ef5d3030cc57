/* The proxy as a TLS server (authority.c) and as a TLS client (verifier.c). struct tls_library
 * documents these functions. */
#pragma once

#include "jail/proxy/tls.h"

SSL *authority_impersonate(struct authority *authority, const struct destination *destination);
const char *authority_advice(void);

SSL *verifier_expect(struct verifier *verifier, const struct destination *destination);
const char *verifier_failure(const SSL *tls);
