#include "lib/mcp/salvage.h"

#include "lib/mcp/limits.h"

#include <ctype.h>
#include <string.h>

#define VERSION_KEY "\"jsonrpc\""

enum {
    LONGEST_ID_TEXT = RPC_MAX_ID + sizeof "\"\" ,",
};

struct text {
    const char *start;
    const char *end;
};

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && isspace((unsigned char)*at))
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
    const char *end = text.end - value > LONGEST_ID_TEXT ? value + LONGEST_ID_TEXT : text.end;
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

    /* Only the first is read. Each try takes time, and a line has room for millions of them. */
    if (id != NULL && !found->has_id_key) {
        found->has_id_key = true;
        found->id = read_id(text, id);
    }
    if (value_of_key(at, text.end, VERSION_KEY))
        found->has_version = true;
    if (value_of_key(at, text.end, "\"method\"") || value_of_key(at, text.end, "\"params\""))
        found->has_method = true;
    if (value_of_key(at, text.end, "\"result\"") || value_of_key(at, text.end, "\"error\""))
        found->has_outcome = true;
}

/* Walks from a place between two members to the brace at the edge of their object, and returns that
 * brace, or NULL if the text ends first. `step` is 1 or -1. */
static const char *scan_members(struct text text, ptrdiff_t from, ptrdiff_t step,
                                struct rpc_salvage *found)
{
    ptrdiff_t depth = 0;
    bool is_quoted = false;

    for (ptrdiff_t i = from; i >= 0 && i < text.end - text.start; i += step) {
        const char *at = text.start + i;

        if (*at == '"' && !is_escaped(text, at)) {
            is_quoted = !is_quoted;
            /* A key's first quote opens it on the way forward, and closes it on the way back. */
            if (depth == 0 && is_quoted == (step > 0))
                note_key(text, at, found);
        } else if (!is_quoted) {
            depth += step * ((*at == '{' || *at == '[') - (*at == '}' || *at == ']'));
        }
        if (depth < 0)
            return at;
    }
    return NULL;
}

static bool is_one_of(char byte, const char *bytes)
{
    return byte != '\0' && strchr(bytes, byte) != NULL;
}

/* An object that may be the message. */
struct candidate {
    struct rpc_salvage found;
    bool is_nested; /* its brace follows a colon, a comma or a bracket, as a value in JSON does */
};

/* Reads the object around a place that lies between its braces and outside its members. */
static struct candidate read_object(struct text text, const char *place)
{
    struct candidate object = {0};

    if (place == NULL)
        return object;

    const char *closing = scan_members(text, place - text.start, 1, &object.found);
    const char *brace = scan_members(text, place - text.start - 1, -1, &object.found);

    while (brace != NULL && brace > text.start && isspace((unsigned char)brace[-1]))
        brace--;
    object.found.starts_line = brace == text.start;
    object.found.has_prefix = brace != NULL && brace > text.start;
    object.is_nested = object.found.has_prefix && is_one_of(brace[-1], ":,[");

    /* If more JSON follows, the object is a value inside a log or a result, and not the message. */
    const char *next = closing != NULL ? skip_blanks(closing + 1, text.end) : text.end;

    if (!object.found.starts_line && next < text.end && is_one_of(*next, ",}]"))
        object.found.has_version = false;
    return object;
}

static bool is_reply(const struct rpc_salvage *found)
{
    return found->has_version && found->has_outcome && !found->has_method && found->id != NULL;
}

/* Servers differ in the order of the keys, and damage may hide either end of a message. So we look
 * at the first object on the line, at the last one, and at the one around the first "jsonrpc". */
static const struct candidate *choose(const struct candidate *first, const struct candidate *last,
                                      const struct candidate *marked)
{
    /* A log or a notification that lacks its newline shares the line with the reply after it. */
    if (first->found.has_version)
        return first->found.has_method && is_reply(&last->found) && !last->is_nested ? last : first;

    const struct candidate *other = last->found.has_version ? last : marked;
    /* A result may itself hold a JSON-RPC message, as that of a tool which calls another server. */
    bool is_in_result = first->found.has_outcome && other->is_nested;

    return other->found.has_version && !is_in_result ? other : NULL;
}

struct rpc_salvage rpc_salvage(const struct rpc_line *line)
{
    const char *start = line->text != NULL ? line->text : line->start;
    const char *mark = start ? memmem(start, line->length, VERSION_KEY, strlen(VERSION_KEY)) : NULL;
    struct rpc_salvage found = {0};

    if (mark == NULL)
        return found;

    const struct text text = {start, start + line->length};
    const char *opening = memchr(start, '{', line->length);
    const char *closing = line->text != NULL ? memrchr(start, '}', line->length) : NULL;
    struct candidate first = read_object(text, opening != NULL ? opening + 1 : NULL);
    struct candidate last = read_object(text, closing);
    struct candidate marked = read_object(text, mark);
    const struct candidate *chosen = choose(&first, &last, &marked);

    if (chosen != NULL) {
        found = chosen->found;
        json_incref(found.id);
        /* Text that was written into a message can hide its first keys from a scan of its last. */
        found.has_outcome |= first.found.starts_line && first.found.has_outcome;
    }
    json_decref(first.found.id);
    json_decref(last.found.id);
    json_decref(marked.found.id);
    return found;
}
