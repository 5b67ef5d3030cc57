#include "lib/mcp/salvage.h"

#include "lib/mcp/limits.h"

#include <string.h>

#define VERSION_KEY "\"jsonrpc\""

struct text {
    const char *start;
    const char *end;
};

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
        at++;
    return at;
}

/* If that key and a colon stand here, where its value begins. Otherwise NULL. */
static const char *value_of_key(const char *at, const char *end, const char *quoted_key)
{
    size_t length = strlen(quoted_key);

    if ((size_t)(end - at) <= length || memcmp(at, quoted_key, length) != 0)
        return NULL;
    at = skip_blanks(at + length, end);
    return at < end && *at == ':' ? skip_blanks(at + 1, end) : NULL;
}

static bool is_escaped(struct text text, const char *quote)
{
    const char *at = quote;

    while (at > text.start && at[-1] == '\\')
        at--;
    return (quote - at) % 2 == 1;
}

/* A value that the line's end cuts short, as 12 of 123, is no ID. */
static json_t *read_id(struct text text, const char *value)
{
    const char *end = text.end - value > RPC_MAX_ID ? value + RPC_MAX_ID : text.end;
    bool is_quoted = false;

    for (const char *at = value; at < end; at++) {
        if (*at == '"' && !is_escaped(text, at))
            is_quoted = !is_quoted;
        if (is_quoted || (*at != ',' && *at != '}'))
            continue;

        json_t *id = rpc_parse(value, (size_t)(at - value), RPC_KEEP_NUMBERS, NULL);

        if (rpc_is_string(id) || rpc_is_number(id))
            return id;
        json_decref(id);
        break;
    }
    return NULL;
}

static void note_key(struct text text, const char *at, struct rpc_salvage *found)
{
    const char *id = value_of_key(at, text.end, "\"id\"");

    if (id != NULL && found->id == NULL)
        found->id = read_id(text, id);
    if (value_of_key(at, text.end, "\"method\""))
        found->has_method = true;
    if (value_of_key(at, text.end, "\"result\"") || value_of_key(at, text.end, "\"error\""))
        found->has_outcome = true;
}

/* Walks from a place between two members to the edge of their object, or of the text. `step` is 1
 * or -1. Servers differ in the order of the keys, and a damaged text may lack either end. */
static void scan_members(struct text text, ptrdiff_t from, ptrdiff_t step,
                         struct rpc_salvage *found)
{
    ptrdiff_t depth = 0;
    bool is_quoted = false;

    for (ptrdiff_t i = from; i >= 0 && i < text.end - text.start && depth >= 0; i += step) {
        const char *at = text.start + i;

        if (*at == '"' && !is_escaped(text, at)) {
            is_quoted = !is_quoted;
            /* A key's first quote opens it on the way forward, and closes it on the way back. */
            if (depth == 0 && is_quoted == (step > 0))
                note_key(text, at, found);
        } else if (!is_quoted) {
            depth += step * ((*at == '{' || *at == '[') - (*at == '}' || *at == ']'));
        }
    }
}

struct rpc_salvage rpc_salvage(const struct rpc_line *line)
{
    const char *start = line->text != NULL ? line->text : line->start;
    struct rpc_salvage found = {0};

    if (start == NULL)
        return found;

    const struct text text = {start, start + line->length};
    const char *key = memmem(start, line->length, VERSION_KEY, strlen(VERSION_KEY));

    if (key != NULL && value_of_key(key, text.end, VERSION_KEY) != NULL) {
        scan_members(text, key - start, 1, &found);
        scan_members(text, key - start - 1, -1, &found);
    }
    return found;
}
