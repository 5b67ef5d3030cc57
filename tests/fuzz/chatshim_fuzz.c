/* What a plugin writes to libchatshim: parsed, and then printed as the commands would. */
#include "chatserver-shim/session.h"
#include "lib/mcp/print.h"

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *line = malloc(size ? size : 1);
    char *shown = NULL;
    size_t shown_size = 0;
    FILE *stream = open_memstream(&shown, &shown_size);
    if (!line || !stream)
        abort();
    memcpy(line, data, size);

    struct chatshim_error error;
    size_t weight;
    struct shim_settings settings = {.max_message = 1 << 16, .parse_options = RPC_MEND};
    json_t *message =
        shim_message_parse(&(struct rpc_line){line, size}, &settings, &weight, &error);
    const json_t *result = json_object_get(message, "result");
    if (!message)
        fputs(error.message, stream);
    print_text(stream, (const char *)data, size);
    print_json(stream, message);
    print_result(stream, result);
    print_list(stream, json_object_get(result, "tools"));
    fclose(stream);
    insist_on_safe_text(shown, shown_size);

    json_decref(message);
    free(shown);
    free(line);
    return 0;
}
