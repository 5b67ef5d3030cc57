/* One request and its response, which flow at the same time. */
#pragma once

#include "proxy/session.h"

/* Takes a request whose head has been read. Says whether the client may send another; if not, the
 * session's refusal is set when the client is still owed an answer. */
bool exchange_run(struct session *session, const struct route *route, struct message *request);
