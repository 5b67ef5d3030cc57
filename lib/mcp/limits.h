/* The limits on MCP traffic. The guard, libchatshim, the gateway and the SDK all use these, so that
 * a message which passes one of them passes the others. docs/tools.md lists them for users. */
#pragma once

enum {
    /* Bytes in one message, and in all the pages of a list that is gathered. */
    RPC_MAX_MESSAGE = 32 << 20,

    /* A parsed value takes many times the memory of its text, so their number is limited too: a
     * message may hold one value for this many bytes of the limit on its size. */
    RPC_BYTES_PER_VALUE = 32,
    RPC_MAX_VALUES = RPC_MAX_MESSAGE / RPC_BYTES_PER_VALUE,

    RPC_MAX_ID = 512,      /* bytes */
    RPC_MAX_OPEN = 16384,  /* requests that wait for a reply, in each direction */
    RPC_MAX_PAGES = 10000, /* of a list that is gathered */

    /* A client keeps each request for input (elicitation, sampling or roots) until it is answered.
     */
    RPC_MAX_OPEN_INPUTS = 64,
    RPC_MAX_INPUT_ROUNDS = 32, /* input_required results for one request */

    /* How long a request waits for its real reply after a line that may be either that reply,
     * damaged, or a log that quotes it. */
    RPC_DAMAGE_GRACE_MS = 500,
};
