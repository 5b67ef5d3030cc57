/* jansson does the parsing. Where it would refuse or change something, it gets a copy of the text
 * in which that is replaced. A replaced number is written as a real whose value is the number's
 * offset in the text. All reals are replaced, so each real in the tree says where to look. */
#include "lib/mcp/json.h"

#include <stdlib.h>
#include <string.h>

#define KEPT_MARK "\xff"

enum {
    ESCAPE_LENGTH = sizeof "\\ud800" - 1,
    LONG_TEXT = 65536,
    USUAL_VALUE_SIZE = 100,
};

/* What is left of a text. */
struct span {
    const char *at;
    const char *end;
};

static bool skip_one(struct span *span, const char *among)
{
    bool is_there = span->at < span->end && *span->at && strchr(among, *span->at);
    span->at += is_there;
    return is_there;
}

static bool skip_digits(struct span *span)
{
    const char *start = span->at;
    while (span->at < span->end && *span->at >= '0' && *span->at <= '9')
        span->at++;
    return span->at > start;
}

/* The length of the JSON number that starts the span, or 0. */
static size_t number_length(struct span span)
{
    const char *start = span.at;
    skip_one(&span, "-");
    if (!skip_one(&span, "0") && !skip_digits(&span))
        return 0;
    if (skip_one(&span, ".") && !skip_digits(&span))
        return 0;
    if (skip_one(&span, "eE")) {
        skip_one(&span, "+-");
        if (!skip_digits(&span))
            return 0;
    }
    return (size_t)(span.at - start);
}

/* Whether jansson holds the number as an integer, and writes it back the same. */
static bool is_plain_integer(const char *number, size_t length)
{
    struct span span = {number, number + length};
    bool is_negative = skip_one(&span, "-");
    const char *digits = span.at;
    const char *largest = is_negative ? "9223372036854775808" : "9223372036854775807";
    size_t count = (size_t)(span.end - digits);
    skip_digits(&span);
    if (span.at < span.end || (is_negative && *digits == '0'))
        return false;
    return count == strlen(largest) ? memcmp(digits, largest, count) <= 0 : count < strlen(largest);
}

/* The first half of a surrogate pair is \ud8.. to \udb.., and the second \udc.. to \udf... */
static bool skip_half(struct span *span, const char *second_digits)
{
    static const char hex[] = "0123456789abcdefABCDEF";
    const char *const pattern[ESCAPE_LENGTH] = {"\\", "u", "dD", second_digits, hex, hex};
    struct span rest = *span;
    for (size_t i = 0; i < ESCAPE_LENGTH; i++)
        if (!skip_one(&rest, pattern[i]))
            return false;
    *span = rest;
    return true;
}

/* Passes over one escape, or a whole surrogate pair. False if that was half a pair. */
static bool skip_escape(struct span *span)
{
    if (skip_half(span, "89abAB"))
        return skip_half(span, "cdefCDEF");
    if (skip_half(span, "cdefCDEF"))
        return false;
    span->at += span->end - span->at > 1 ? 2 : 1;
    return true;
}

/* Passes over all that may be part of a number, and says whether that is one to replace. */
static bool skip_number(struct span *span)
{
    const char *start = span->at;
    while (skip_one(span, "0123456789+-.eE"))
        continue;
    size_t length = (size_t)(span->at - start);
    return number_length((struct span){start, span->at}) == length &&
           !is_plain_integer(start, length);
}

/* Leaves the copy empty if there is nothing to replace. */
static void copy_with_replacements(struct buffer *copy, struct span whole, unsigned options)
{
    const char *copied = whole.at;
    bool is_quoted = false;
    for (struct span span = whole; span.at < span.end;) {
        const char *start = span.at;
        bool is_replaced = false;
        if (is_quoted && *start == '\\') {
            is_replaced = !skip_escape(&span) && (options & RPC_MEND);
        } else if (!is_quoted && (*start == '-' || (*start >= '0' && *start <= '9'))) {
            is_replaced = skip_number(&span);
        } else {
            is_quoted ^= *start == '"';
            span.at++;
        }
        if (!is_replaced)
            continue;
        buffer_add(copy, copied, (size_t)(start - copied));
        if (is_quoted)
            buffer_add_string(copy, "\\ufffd");
        else
            buffer_add_format(copy, "%td.0", start - whole.at);
        copied = span.at;
    }
    if (copied > whole.at)
        buffer_add(copy, copied, (size_t)(whole.end - copied));
}

static json_t *as_real(const char *number, size_t length)
{
    return json_loadb(number, length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
}

static json_t *as_kept(const char *number, size_t length)
{
    struct buffer text = {0};
    buffer_add_string(&text, KEPT_MARK);
    buffer_add(&text, number, length);
    json_t *kept = text.has_failed ? NULL : json_stringn_nocheck(text.bytes, text.length);
    buffer_free(&text);
    return kept;
}

/* A new reference to the value with its numbers put back, or NULL. jansson has bounded the depth.
 */
static json_t *with_numbers(json_t *value, struct span whole, unsigned options)
{
    if (json_is_real(value)) {
        const char *number = whole.at + (size_t)json_real_value(value);
        size_t length = number_length((struct span){number, whole.end});
        return options & RPC_KEEP_NUMBERS ? as_kept(number, length) : as_real(number, length);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = with_numbers(json_array_get(value, i), whole, options);
        if (json_array_set_new(value, i, item) != 0)
            return NULL;
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        json_t *member = with_numbers(json_object_iter_value(at), whole, options);
        if (json_object_iter_set_new(value, at, member) != 0)
            return NULL;
    }
    return json_incref(value);
}

static json_t *parse_copy(const struct buffer *copy, struct span whole, size_t flags,
                          unsigned options, json_error_t *error)
{
    json_t *marked = copy->has_failed ? NULL : json_loadb(copy->bytes, copy->length, flags, error);
    if (!marked && !copy->has_failed)
        return NULL;
    json_t *value = with_numbers(marked, whole, options);
    json_decref(marked);
    if (!value && error)
        *error = (json_error_t){.text = "a number is too large, or memory ran out"};
    return value;
}

/* jansson 2.14 does not notice when the buffer for a string cannot grow: it asks again for each
 * further byte, and then reads past the end. That buffer doubles, and its old copies may linger. */
static bool has_memory_for(const char *text, size_t length)
{
    if (length < LONG_TEXT)
        return true;
    size_t buffer_size = LONG_TEXT;
    while (buffer_size <= length)
        buffer_size *= 2;
    void *volatile trial =
        malloc(2 * buffer_size + USUAL_VALUE_SIZE * rpc_count_values(text, length));
    bool is_there = trial;
    free(trial);
    return is_there;
}

json_t *rpc_parse(const char *text, size_t length, unsigned options, json_error_t *error)
{
    if (!has_memory_for(text, length)) {
        if (error) {
            *error = (json_error_t){.text = "out of memory"};
            error->text[JSON_ERROR_TEXT_LENGTH - 1] = json_error_out_of_memory;
        }
        return NULL;
    }
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    if (options & RPC_REFUSE_REPEATED_KEYS)
        flags |= JSON_REJECT_DUPLICATES;
    if (!(options & RPC_KEEP_NUMBERS)) {
        json_t *value = json_loadb(text, length, flags, error);
        if (value || !(options & RPC_MEND))
            return value;
    }
    struct span whole = {text, text + length};
    struct buffer copy = {0};
    copy_with_replacements(&copy, whole, options);
    json_t *value = copy.length > 0 || copy.has_failed
                        ? parse_copy(&copy, whole, flags, options, error)
                        : json_loadb(text, length, flags, error);
    buffer_free(&copy);
    return value;
}

size_t rpc_count_values(const char *text, size_t length)
{
    size_t values = 1;
    bool is_quoted = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"')
            is_quoted = !is_quoted;
        else if (is_quoted && text[i] == '\\')
            i++;
        else if (!is_quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{'))
            values++;
    }
    return values;
}

const char *rpc_kept_number(const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text || text[0] != KEPT_MARK[0])
        return NULL;
    size_t length = number_length((struct span){text + 1, text + json_string_length(value)});
    return length > 0 && length + 1 == json_string_length(value) ? text + 1 : NULL;
}

bool rpc_is_number(const json_t *value)
{
    return json_is_number(value) || rpc_kept_number(value);
}

bool rpc_is_string(const json_t *value)
{
    return json_is_string(value) && !rpc_kept_number(value);
}

double rpc_number(const json_t *value)
{
    const char *kept = rpc_kept_number(value);
    json_t *real = kept ? as_real(kept, strlen(kept)) : NULL;
    double number = json_number_value(kept ? real : value);
    json_decref(real);
    return number;
}

const char *rpc_c_string(const json_t *value)
{
    const char *text = json_string_value(value);
    return rpc_is_string(value) && strlen(text) == json_string_length(value) ? text : NULL;
}

bool rpc_equals(const json_t *value, const char *text)
{
    const char *own = rpc_c_string(value);
    return own && strcmp(own, text) == 0;
}

const char *rpc_member_text(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return rpc_is_string(member) ? json_string_value(member) : "";
}
