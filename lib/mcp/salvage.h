/* Finds out what a line that cannot be parsed was meant to be, so that whoever waits for it can be
 * told. Nothing that is found here is ever passed on as a message. */
#pragma once

#include "lib/mcp/json.h"
#include "lib/mcp/lines.h"

struct rpc_salvage {
    json_t *id;       /* a new reference to a string or a number, or NULL */
    bool has_id_key;  /* even if its value could not be read */
    bool has_method;  /* or params */
    bool has_outcome; /* a result or an error */
    bool has_version; /* the key "jsonrpc"; without it, nothing else is reported */
    bool starts_line; /* nothing but blanks stands before the message's opening brace */
    bool has_prefix;  /* other text stands before that brace. Neither is set if it is missing. */
};

/* Looks at the keys of the message's outermost object, also if other text stands around the
 * message, has been written into it, or has cut it short. It takes no memory in proportion to the
 * line. */
struct rpc_salvage rpc_salvage(const struct rpc_line *line);
