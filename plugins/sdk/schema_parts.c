/* Finds things in a JSON Schema: what a $ref means, and what schema.c cannot check. */
#include "plugins/sdk/sdk.h"

#include <string.h>

static json_t *find_anchor(json_t *schema, const char *name)
{
    if (rpc_equals(json_object_get(schema, "$anchor"), name))
        return schema;
    json_t *found = NULL;
    for (size_t i = 0; !found && i < json_array_size(schema); i++)
        found = find_anchor(json_array_get(schema, i), name);
    for (void *at = json_object_iter(schema); at && !found; at = json_object_iter_next(schema, at))
        found = find_anchor(json_object_iter_value(at), name);
    return found;
}

/* Follows a JSON Pointer, in which ~0 stands for ~ and ~1 for a slash. */
static json_t *follow_pointer(json_t *schema, const char *pointer)
{
    while (schema && *pointer == '/') {
        char key[256];
        size_t length = 0;
        for (pointer++; *pointer && *pointer != '/' && length + 1 < sizeof key; pointer++) {
            key[length] = *pointer;
            if (*pointer == '~' && (pointer[1] == '0' || pointer[1] == '1')) {
                pointer++;
                key[length] = *pointer == '0' ? '~' : '/';
            }
            length++;
        }
        key[length] = '\0';
        schema = json_is_array(schema) ? json_array_get(schema, strtoul(key, NULL, 10))
                                       : json_object_get(schema, key);
    }
    return *pointer ? NULL : schema;
}

json_t *sdk_schema_resolve(json_t *root, const json_t *reference)
{
    const char *text = json_string_value(reference);
    if (!text || text[0] != '#')
        return NULL;
    return text[1] && text[1] != '/' ? find_anchor(root, text + 1) : follow_pointer(root, text + 1);
}

static bool is_one_of(const char *keyword, const char *const *keywords)
{
    while (*keywords && strcmp(*keywords, keyword) != 0)
        keywords++;
    return *keywords;
}

static bool is_checked(json_t *root, const char *keyword, json_t *rule)
{
    if (strcmp(keyword, "$ref") == 0)
        return sdk_schema_resolve(root, rule);
    if (strcmp(keyword, "pattern") == 0 && json_is_string(rule))
        return sdk_pattern_match(json_string_value(rule), "", 0) != SDK_UNUSABLE;
    if (strcmp(keyword, "patternProperties") == 0)
        for (void *at = json_object_iter(rule); at; at = json_object_iter_next(rule, at))
            if (sdk_pattern_match(json_object_iter_key(at), "", 0) == SDK_UNUSABLE)
                return false;
    return !is_one_of(keyword, MCP_CHOICES("unevaluatedItems", "unevaluatedProperties",
                                           "$dynamicRef", "$recursiveRef"));
}

/* With `has_names`, the keys of the part are the author's names and not keywords. */
static const char *find_unchecked(json_t *root, json_t *part, bool has_names)
{
    const char *found = NULL;
    for (size_t i = 0; !found && i < json_array_size(part); i++)
        found = find_unchecked(root, json_array_get(part, i), false);
    for (void *at = json_object_iter(part); at && !found; at = json_object_iter_next(part, at)) {
        const char *key = json_object_iter_key(at);
        json_t *rule = json_object_iter_value(at);
        if (has_names)
            found = find_unchecked(root, rule, false);
        else if (!is_checked(root, key, rule))
            found = key;
        else if (!is_one_of(key, MCP_CHOICES("const", "enum", "default", "examples")))
            found = find_unchecked(
                root, rule,
                is_one_of(key, MCP_CHOICES("properties", "patternProperties", "$defs",
                                           "definitions", "dependentSchemas", "dependencies")));
    }
    return found;
}

const char *sdk_schema_find_unchecked(json_t *schema)
{
    return find_unchecked(schema, schema, false);
}
