/* A server that uses every part of the SDK, and misuses some. */
#pragma once

#include "plugins/sdk/mcp-plugin.h"

extern const struct mcp_server showcase;
