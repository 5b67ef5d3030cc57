/* Any bytes as a line of a server's stdout. What passes as a message must, once it is written anew,
 * pass the strictest reading unchanged. Whatever is to fail one request must name it. */
#include "lib/mcp/pages.h"
#include "lib/mcp/server_output.h"

#include <stdlib.h>

enum {
    PARSE_OPTIONS = RPC_MEND | RPC_KEEP_NUMBERS,
};

static void check_rewritten(const struct rpc_message *message)
{
    struct buffer text = {0};
    struct rpc_message again;
    if (!rpc_dump(&text, message->tree) ||
        !rpc_message_read(&(struct rpc_line){.text = text.bytes, .length = text.length},
                          &(struct rpc_read_options){.parse_options = PARSE_OPTIONS}, &again) ||
        again.kind != message->kind || !json_equal(again.tree, message->tree))
        abort();
    rpc_message_free(&again);
    buffer_free(&text);
}

static void check_output(enum rpc_output_kind kind, struct rpc_message *message, void *pages)
{
    if (kind == RPC_OUTPUT_MESSAGE) {
        check_rewritten(message);
        rpc_pages_add(pages, &rpc_methods[METHOD_TOOLS_LIST],
                      json_object_get(message->tree, "result"), message->weight, RPC_MAX_MESSAGE);
        return;
    }
    bool needs_id = kind != RPC_OUTPUT_STRAY && kind != RPC_OUTPUT_UNREADABLE;
    if (!*message->cause ||
        (needs_id && !rpc_is_string(message->id) && !rpc_is_number(message->id)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rpc_pages pages = {0};
    const struct rpc_output_reader reader = {.parse_options = PARSE_OPTIONS,
                                             .revision = REVISION_2025_03_26,
                                             .handler = check_output,
                                             .context = &pages};
    rpc_output_read(&reader, &(struct rpc_line){.text = (const char *)data, .length = size});
    rpc_output_read(&reader, &(struct rpc_line){.start = (const char *)data, .length = size});
    rpc_pages_free(&pages);
    return 0;
}
