#pragma once

#include "gateway/server/http.h"

/* Answers GET /healthz. */
void health_serve(struct exchange *exchange);
