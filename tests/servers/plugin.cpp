// A plugin in C++ on the SDK, with a static constructor, a thread, an exception and iostreams.
#include <future>
#include <iostream>
#include <mcp-plugin.h>
#include <stdexcept>
#include <string>

namespace
{

struct Banner {
    Banner()
    {
        std::cout << "noise from a constructor" << std::endl;
    }
} banner;

std::string doubled(const std::string &text)
{
    if (text.empty())
        throw std::invalid_argument("nothing to double");
    return text + text;
}

void run_double(mcp_call *call)
{
    try {
        auto result = std::async(std::launch::async, doubled, mcp_string(call, "text", ""));
        mcp_text(call, "%s", result.get().c_str());
    } catch (const std::exception &error) {
        mcp_error(call, "%s", error.what());
    }
}

const mcp_field arguments[] = {{.name = "text"}, {}};
const mcp_tool tools[] = {{.name = "double", .run = run_double, .arguments = arguments}, {}};
const mcp_server server = {.name = "c++", .version = "1", .tools = tools};

} // namespace

MCP_MAIN(server)
