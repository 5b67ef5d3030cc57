#include "lib/mcp/signing_key.h"

enum {
    /* In base64 digits. Larger numbers would make each check of a signature slow. */
    LONGEST_NUMBER = 2732, /* 16,384 bits, the most that OpenSSL accepts */
    LONGEST_EXPONENT = 12,
};

static bool has_text(const json_t *key, const char *member, size_t longest)
{
    size_t length = json_string_length(json_object_get(key, member));

    return length > 0 && length <= longest;
}

bool signing_key_is_usable(const json_t *key)
{
    const json_t *type = json_object_get(key, "kty");
    const json_t *use = json_object_get(key, "use");

    if (use != NULL && !rpc_equals(use, "sig"))
        return false;
    if (rpc_equals(type, "RSA"))
        return has_text(key, "n", LONGEST_NUMBER) && has_text(key, "e", LONGEST_EXPONENT);
    return rpc_equals(type, "EC") && has_text(key, "crv", LONGEST_NUMBER) &&
           has_text(key, "x", LONGEST_NUMBER) && has_text(key, "y", LONGEST_NUMBER);
}
