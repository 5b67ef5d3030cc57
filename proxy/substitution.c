#include "proxy/substitution.h"

#include <openssl/evp.h>
#include <string.h>
#include <strings.h>

#define BASIC "Basic "

/* A header or query parameter. Its name need not end with a NUL. */
struct field {
    enum credential_place place;
    const char *name;
    size_t name_length;
};

bool substitutions_concern(const struct substitutions *substitutions,
                           const struct destination *destination)
{
    for (size_t i = 0; i < substitutions->count; i++)
        if (egress_matches(&substitutions->items[i].credential->hosts, destination->host,
                           destination->port))
            return true;
    return false;
}

static bool belongs(const struct credential *credential, const struct route *route,
                    const struct field *field)
{
    int (*const compare)(const char *, const char *, size_t) =
        field->place == CREDENTIAL_IN_HEADER ? strncasecmp : strncmp;
    return route->is_secure && credential->place == field->place &&
           strlen(credential->field) == field->name_length &&
           compare(credential->field, field->name, field->name_length) == 0 &&
           egress_matches(&credential->hosts, route->destination.host, route->destination.port);
}

/* Finds the first placeholder that may be swapped here, and narrows `end` to its start. */
static const struct substitution *find_placeholder(const struct substitutions *substitutions,
                                                   const struct route *route,
                                                   const struct field *field, const char *start,
                                                   const char **end)
{
    const struct substitution *first = NULL;
    for (size_t i = 0; i < substitutions->count; i++) {
        const struct substitution *substitution = &substitutions->items[i];
        if (!belongs(substitution->credential, route, field))
            continue;
        const char *found = memmem(start, (size_t)(*end - start), substitution->placeholder,
                                   strlen(substitution->placeholder));
        if (found) {
            first = substitution;
            *end = found;
        }
    }
    return first;
}

/* There a server would decode the secret's first characters, and its echo would not be known. */
static bool continues_escape(const char *start, const char *place)
{
    return (place - start >= 1 && place[-1] == '%') || (place - start >= 2 && place[-2] == '%');
}

static bool swap(const struct substitutions *substitutions, const struct route *route,
                 const struct field *field, const char *value, size_t length, struct buffer *output)
{
    const char *const value_end = value + length;
    for (bool has_swapped = false;; has_swapped = true) {
        const char *end = value_end;
        const struct substitution *substitution =
            find_placeholder(substitutions, route, field, value, &end);
        buffer_add(output, value, (size_t)(end - value));
        if (!substitution)
            return has_swapped;
        if (continues_escape(value, end))
            buffer_add_string(output, substitution->placeholder);
        else if (field->place == CREDENTIAL_IN_QUERY)
            buffer_add_percent_encoded(output, substitution->value);
        else
            buffer_add_string(output, substitution->value);
        value = end + strlen(substitution->placeholder);
    }
}

bool substitutions_apply_to_path(const struct substitutions *substitutions,
                                 const struct route *route, struct buffer *output)
{
    const char *rest = route->path + strcspn(route->path, "?#");
    bool has_swapped = false;
    buffer_add(output, route->path, (size_t)(rest - route->path));
    while (*rest != '\0' && *rest != '#') {
        buffer_add(output, rest++, 1);
        /* Some servers part parameters at a semicolon too, so what follows one is another's. */
        const size_t length = strcspn(rest, "&;#");
        const struct field field = {CREDENTIAL_IN_QUERY, rest, strcspn(rest, "=&;#")};
        buffer_add(output, rest, field.name_length);
        has_swapped |= swap(substitutions, route, &field, rest + field.name_length,
                            length - field.name_length, output);
        rest += length;
    }
    return has_swapped;
}

/* Adds nothing unless the user or the password holds a placeholder. */
static bool swap_in_basic(const struct substitutions *substitutions, const struct route *route,
                          const struct field *field, const char *value, struct buffer *output)
{
    if (strncasecmp(value, BASIC, strlen(BASIC)) != 0)
        return false;
    const char *encoded = value + strlen(BASIC);
    const size_t length = strlen(encoded);
    unsigned char *decoded = malloc(length + 1);
    if (!decoded) {
        output->has_failed = true;
        return false;
    }
    int count = EVP_DecodeBlock(decoded, (const unsigned char *)encoded, (int)length);
    for (const char *last = encoded + length - 1; count > 0 && *last == '='; last--)
        count--;
    struct buffer swapped = {0};
    const bool has_swapped =
        count > 0 && swap(substitutions, route, field, (char *)decoded, (size_t)count, &swapped);
    output->has_failed |= swapped.has_failed;
    if (has_swapped) {
        buffer_add_string(output, BASIC);
        buffer_add_base64(output, swapped.bytes, swapped.length);
    }
    buffer_free(&swapped);
    free(decoded);
    return has_swapped;
}

bool substitutions_apply_to_value(const struct substitutions *substitutions,
                                  const struct route *route, const struct http_header *header,
                                  struct buffer *output)
{
    const struct field field = {CREDENTIAL_IN_HEADER, header->name, strlen(header->name)};
    return swap_in_basic(substitutions, route, &field, header->value, output) ||
           swap(substitutions, route, &field, header->value, strlen(header->value), output);
}
