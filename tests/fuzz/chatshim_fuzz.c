/* What a plugin writes to libchatshim: parsed, and then printed as the commands would. */
#include "chatserver-shim/error.h"
#include "lib/mcp/print.h"
#include "lib/mcp/server_output.h"

#include <stdlib.h>
#include <string.h>

static void insist_on_safe_text(const char *text, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        unsigned char byte = (unsigned char)text[index];
        unsigned char next = (unsigned char)text[index + 1];
        bool layout = byte == '\n' || byte == '\t' || (byte == '\r' && next == '\n');
        if ((byte < 0x20 && !layout) || byte == 0x7f || (byte == 0xc2 && next < 0xa0))
            abort();
    }
    if (memmem(text, size, "\xe2\x80\xae", 3)) /* U+202E */
        abort();
    json_t *as_utf8 = json_stringn(text, size);
    if (!as_utf8)
        abort();
    json_decref(as_utf8);
}

static void print_output(enum rpc_output_kind kind, struct rpc_message *message, void *stream)
{
    const json_t *result = json_object_get(message->tree, "result");
    struct chatshim_error error;
    shim_rejection(&error, "ping", json_object_get(message->tree, "error"));
    fputs(kind == RPC_OUTPUT_MESSAGE ? error.message : message->cause, stream);
    print_json(stream, message->tree);
    print_result(stream, result);
    print_list(stream, json_object_get(result, "tools"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *line = malloc(size ? size : 1);
    char *shown = NULL;
    size_t shown_size = 0;
    FILE *stream = open_memstream(&shown, &shown_size);
    if (!line || !stream)
        abort();
    memcpy(line, data, size);

    const struct rpc_output_reader reader = {
        .max_size = 1 << 16, .parse_options = RPC_MEND, .handler = print_output, .context = stream};
    rpc_output_read(&reader, &(struct rpc_line){.text = line, .length = size});
    print_text(stream, (const char *)data, size);
    fclose(stream);
    insist_on_safe_text(shown, shown_size);

    free(shown);
    free(line);
    return 0;
}
