/* The smallest useful plugin: one tool, and no need for a network, a file or a secret. */
#include "plugins/sdk/mcp-plugin.h"

#include <sha2.h>

static void sha256(struct mcp_call *call)
{
    const json_t *text = mcp_argument(call, "text");
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)json_string_value(text), json_string_length(text), digest);
    mcp_text(call, "%s", digest);
}

static const struct mcp_tool tools[] = {
    {
        .name = "sha256",
        .description = "The SHA-256 digest of a text's UTF-8 bytes, in hexadecimal.",
        .run = sha256,
        .arguments =
            MCP_FIELDS({.name = "text", .description = "The text to hash.", .allows_nul = true}),
        .hints = MCP_READ_ONLY | MCP_CLOSED_WORLD,
    },
    {0},
};

static const struct mcp_server server = {.name = "hash", .version = VERSION, .tools = tools};

MCP_MAIN(server)
