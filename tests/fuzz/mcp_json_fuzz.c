/* What is parsed with kept numbers and written again means to jansson what the input meant. */
#include "lib/mcp/json.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    json_error_t error;
    json_t *plain = rpc_parse(text, size, 0, &error);
    json_t *kept = rpc_parse(text, size, RPC_KEEP_NUMBERS, NULL);
    json_t *mended = rpc_parse(text, size, RPC_KEEP_NUMBERS | RPC_MEND, NULL);
    if (plain ? !kept : kept && json_error_code(&error) != json_error_numeric_overflow)
        abort();
    if (kept && !json_equal(kept, mended))
        abort();

    struct buffer written = {0};
    if (mended && !rpc_dump(&written, mended))
        abort();
    json_t *again = plain ? rpc_parse(written.bytes, written.length, 0, NULL) : NULL;
    if (plain && !json_equal(plain, again))
        abort();

    json_decref(again);
    json_decref(mended);
    json_decref(kept);
    json_decref(plain);
    buffer_free(&written);
    return 0;
}
