/* The one place where the proxy connects to anything, and so where the policy is applied. */
#pragma once

#include "proxy/session.h"

/* Denies a destination that the manifest does not list. */
bool upstream_check_listed(struct session *session, const struct destination *destination);

/* Leaves session->server ready for the route, or sets the session's refusal. It keeps a connection
 * that already leads there. */
bool upstream_connect(struct session *session, const struct route *route);
