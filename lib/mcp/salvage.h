/* Finds out what a line that cannot be parsed was meant to be, so that whoever waits for it can be
 * told. Nothing that is found here is ever passed on as a message. */
#pragma once

#include "lib/mcp/json.h"
#include "lib/mcp/lines.h"

struct rpc_salvage {
    json_t *id; /* a new reference to a string or a number, or NULL */
    bool has_method;
    bool has_outcome; /* a result or an error */
};

/* Looks at the keys beside the first "jsonrpc", also if other text stands around the message or has
 * cut it short. It takes no memory in proportion to the line. */
struct rpc_salvage rpc_salvage(const struct rpc_line *line);
