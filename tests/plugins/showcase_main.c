/* Makes the showcase both a plugin and a program. LINE_LIMIT sets its limit. */
#include "tests/plugins/showcase.h"

static struct mcp_server server;

__attribute__((constructor)) static void prepare(void)
{
    const char *limit = getenv("LINE_LIMIT");
    server = showcase;
    server.line_limit = limit ? strtoul(limit, NULL, 10) : 0;
    puts("noise from a constructor");
    (void)fflush(stdout);
}

MCP_MAIN(server)

int main(void)
{
    mcp_main();
}
