/* What becomes of a connection from the plugin. Each function returns when it is over. */
#pragma once

#include "proxy/session.h"

/* The client speaks to a proxy: CONNECT, or requests with whole URLs. */
void serve_proxy_client(struct session *session);

/* The client believes that it has connected to the host itself. */
void serve_port_client(struct session *session);
