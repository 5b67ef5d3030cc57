/* The gateway's URLs: the two functions of struct http_settings. */
#pragma once

#include "gateway/server/http.h"

void routes_admit(struct exchange *exchange);
void routes_serve(struct exchange *exchange);
