/* Joins a session's client to its server, until both have finished or one fails. */
#pragma once

#include "proxy/session.h"

/* Changes no byte, but lets no TLS greeting through that names an unlisted host. */
void tunnel_run(struct session *session);

/* For a connection that has switched to WebSocket. */
void tunnel_run_websocket(struct session *session, bool is_guarded);
