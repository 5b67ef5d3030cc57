/* Checks a value against JSON Schema 2020-12, and describes the first fault so that a model can
 * correct it. A plugin links nothing but jansson, so this cannot be a library's job. */
#include "lib/base/problem.h"
#include "plugins/sdk/sdk.h"

#include <string.h>

enum {
    /* The deepest nesting of schemas. It also stops a $ref that refers to itself. */
    DEEPEST = 256,
    LONGEST_PATH = 200,
};

/* Where a value is: a member or an item of its parent. */
struct place {
    const struct place *parent; /* NULL for the whole value */
    const char *key;            /* NULL for an item */
    size_t index;
    json_t *value;
};

struct inspection {
    json_t *root;
    struct sdk_fault *fault; /* NULL while a schema is only being tried */
    int depth;
    bool is_too_deep;
};

static void add_path(struct buffer *path, const struct place *place)
{
    if (!place->parent)
        return;
    add_path(path, place->parent);
    if (place->key)
        buffer_add_format(path, "%s%.100s", path->length > 0 ? "." : "", place->key);
    else
        buffer_add_format(path, "[%zu]", place->index);
}

/* Writes the fault: the value's path, the complaint, and any detail as JSON. Returns false. */
static bool fail(const struct inspection *inspection, const struct place *place,
                 const char *complaint, const json_t *detail)
{
    if (!inspection->fault)
        return false;
    struct buffer text = {0};
    add_path(&text, place);
    if (text.length > 0)
        sdk_add_fault(inspection->fault, "\"%.*s\" %s", LONGEST_PATH, text.bytes, complaint);
    else
        sdk_add_fault(inspection->fault, "the object %s", complaint);
    buffer_cut(&text, 0);
    if (json_is_string(detail))
        sdk_add_fault(inspection->fault, " %s", json_string_value(detail));
    else if (rpc_dump(&text, detail))
        sdk_add_fault(inspection->fault, " %s", text.bytes);
    buffer_free(&text);
    return false;
}

/* Keywords about one value */

static bool is_of_type(const json_t *value, const json_t *type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",  [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "number", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",  [JSON_NULL] = "null",
    };
    for (size_t i = 0; i < json_array_size(type); i++)
        if (is_of_type(value, json_array_get(type, i)))
            return true;
    return rpc_equals(type, names[json_typeof(value)]) ||
           (rpc_equals(type, "integer") && sdk_is_whole(value));
}

static bool is_among(json_t *value, const json_t *choices)
{
    for (size_t i = 0; i < json_array_size(choices); i++)
        if (sdk_compare(value, json_array_get(choices, i)) == 0)
            return true;
    return false;
}

/* 0.3 counts as a multiple of 0.1, although no double is either. */
static bool is_multiple(const json_t *value, const json_t *divisor)
{
    if (json_is_integer(value) && json_integer_value(divisor) > 0)
        return json_integer_value(value) % json_integer_value(divisor) == 0;
    long double quotient = sdk_exact_number(value) / sdk_exact_number(divisor);
    if (quotient < 0)
        quotient = -quotient;
    if (!(quotient < 0x1p62L))
        return true;
    long double error = quotient - (long double)(long long)(quotient + 0.5L);
    return error <= quotient * 0x1p-51L && -error <= quotient * 0x1p-51L;
}

static size_t characters_in(const json_t *string)
{
    size_t count = 0;
    const char *bytes = json_string_value(string);
    for (size_t i = json_string_length(string); i-- > 0;)
        count += (bytes[i] & 0xc0) != 0x80;
    return count;
}

enum relation {
    BELOW = 1,
    EQUAL = 2,
    ABOVE = 4,
};

static const struct limit {
    const char *keyword;
    json_type applies_to; /* JSON_REAL stands for all numbers */
    unsigned allowed;     /* a set of relations of the value, or its size, to the limit */
    const char *complaint;
} limits[] = {
    {"minimum", JSON_REAL, EQUAL | ABOVE, "must be at least"},
    {"maximum", JSON_REAL, EQUAL | BELOW, "must be at most"},
    {"exclusiveMinimum", JSON_REAL, ABOVE, "must be above"},
    {"exclusiveMaximum", JSON_REAL, BELOW, "must be below"},
    {"minLength", JSON_STRING, EQUAL | ABOVE, "must have a length of at least"},
    {"maxLength", JSON_STRING, EQUAL | BELOW, "must have a length of at most"},
    {"minItems", JSON_ARRAY, EQUAL | ABOVE, "must have a length of at least"},
    {"maxItems", JSON_ARRAY, EQUAL | BELOW, "must have a length of at most"},
    {"minProperties", JSON_OBJECT, EQUAL | ABOVE, "must have a number of members of at least"},
    {"maxProperties", JSON_OBJECT, EQUAL | BELOW, "must have a number of members of at most"},
};

static bool keeps_limit(const json_t *value, const struct limit *limit, const json_t *bound)
{
    long double measure = json_is_number(value)   ? sdk_exact_number(value)
                          : json_is_string(value) ? characters_in(value)
                                                  : sdk_size_of(value);
    if (measure == sdk_exact_number(bound))
        return limit->allowed & EQUAL;
    return limit->allowed & (measure < sdk_exact_number(bound) ? BELOW : ABOVE);
}

static bool check_itself(const struct inspection *inspection, const json_t *schema,
                         const struct place *place)
{
    json_t *value = place->value;
    json_t *rule = json_object_get(schema, "type");
    if (rule && !is_of_type(value, rule))
        return fail(inspection, place, "must be of type", rule);
    rule = json_object_get(schema, "enum");
    if (rule && !is_among(value, rule))
        return fail(inspection, place, "must be one of", rule);
    rule = json_object_get(schema, "const");
    if (rule && sdk_compare(value, rule) != 0)
        return fail(inspection, place, "must be", rule);

    json_type type = json_is_number(value) ? JSON_REAL : json_typeof(value);
    for (const struct limit *limit = limits; limit < limits + COUNT(limits); limit++) {
        rule = limit->applies_to == type ? json_object_get(schema, limit->keyword) : NULL;
        if (json_is_number(rule) && !keeps_limit(value, limit, rule))
            return fail(inspection, place, limit->complaint, rule);
    }
    rule = json_object_get(schema, "multipleOf");
    if (json_is_number(value) && json_number_value(rule) > 0 && !is_multiple(value, rule))
        return fail(inspection, place, "must be a multiple of", rule);
    rule = json_object_get(schema, "pattern");
    if (json_is_string(value) && json_is_string(rule) &&
        sdk_pattern_match(json_string_value(rule), json_string_value(value),
                          json_string_length(value)) == SDK_DIFFERS)
        return fail(inspection, place, "must match", rule);
    return true;
}

/* Keywords that hold schemas. A schema that is absent takes everything. */

static bool check(struct inspection *inspection, json_t *schema, const struct place *place);

static bool fits(struct inspection *inspection, json_t *schema, json_t *value)
{
    struct sdk_fault *fault = inspection->fault;
    inspection->fault = NULL;
    bool does = check(inspection, schema, &(struct place){.value = value});
    inspection->fault = fault;
    return does;
}

static bool check_contains(struct inspection *inspection, const json_t *schema,
                           const struct place *place)
{
    json_t *wanted = json_object_get(schema, "contains");
    const json_t *least = json_object_get(schema, "minContains");
    const json_t *most = json_object_get(schema, "maxContains");
    if (!wanted)
        return true;
    double count = 0;
    for (size_t i = 0; i < json_array_size(place->value); i++)
        count += fits(inspection, wanted, json_array_get(place->value, i));
    if (count < (least ? json_number_value(least) : 1))
        return fail(inspection, place, "has too few items that fit", wanted);
    return !most || count <= json_number_value(most) ||
           fail(inspection, place, "has too many items that fit", wanted);
}

static bool check_array(struct inspection *inspection, const json_t *schema,
                        const struct place *place)
{
    json_t *first = json_object_get(schema, "prefixItems");
    json_t *rest = json_object_get(schema, "items");
    if (json_is_array(rest)) { /* as drafts before 2020-12 say the same */
        first = rest;
        rest = json_object_get(schema, "additionalItems");
    }
    for (size_t i = 0; i < json_array_size(place->value); i++) {
        struct place item = {place, NULL, i, json_array_get(place->value, i)};
        if (!check(inspection, i < json_array_size(first) ? json_array_get(first, i) : rest, &item))
            return false;
    }
    if (json_is_true(json_object_get(schema, "uniqueItems")) && !sdk_is_unique(place->value))
        return fail(inspection, place, "must not hold an item twice", NULL);
    return check_contains(inspection, schema, place);
}

static bool check_present(const struct inspection *inspection, const json_t *names,
                          const struct place *place)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        struct place member = {.parent = place, .key = json_string_value(json_array_get(names, i))};
        if (member.key && !json_object_get(place->value, member.key))
            return fail(inspection, &member, "is missing", NULL);
    }
    return true;
}

static bool check_name(struct inspection *inspection, json_t *schema, const struct place *member)
{
    json_t *name = schema ? json_string(member->key) : NULL;
    bool is_allowed = !schema || (name && fits(inspection, schema, name));
    json_decref(name);
    return is_allowed || fail(inspection, member, "is no name that fits", schema);
}

static bool check_member(struct inspection *inspection, const json_t *schema,
                         const struct place *member)
{
    json_t *own = json_object_get(json_object_get(schema, "properties"), member->key);
    json_t *patterns = json_object_get(schema, "patternProperties");
    bool is_known = own;
    for (void *at = json_object_iter(patterns); at; at = json_object_iter_next(patterns, at)) {
        enum sdk_match match =
            sdk_pattern_match(json_object_iter_key(at), member->key, strlen(member->key));
        is_known |= match != SDK_DIFFERS;
        if (match == SDK_MATCHES && !check(inspection, json_object_iter_value(at), member))
            return false;
    }
    if (!check(inspection, is_known ? own : json_object_get(schema, "additionalProperties"),
               member))
        return false;
    return check_name(inspection, json_object_get(schema, "propertyNames"), member);
}

/* What the presence of a member demands of its object: other members, or a whole schema. */
static bool check_dependents(struct inspection *inspection, const json_t *schema,
                             const struct place *member)
{
    static const char *const keywords[] = {"dependentRequired", "dependentSchemas", "dependencies"};
    for (size_t i = 0; i < COUNT(keywords); i++) {
        json_t *demand = json_object_get(json_object_get(schema, keywords[i]), member->key);
        if (!check_present(inspection, demand, member->parent) ||
            !check(inspection, demand, member->parent))
            return false;
    }
    return true;
}

static bool check_object(struct inspection *inspection, const json_t *schema,
                         const struct place *place)
{
    for (void *at = json_object_iter(place->value); at;
         at = json_object_iter_next(place->value, at)) {
        struct place member = {place, json_object_iter_key(at), 0, json_object_iter_value(at)};
        if (!check_member(inspection, schema, &member) ||
            !check_dependents(inspection, schema, &member))
            return false;
    }
    return check_present(inspection, json_object_get(schema, "required"), place);
}

static size_t count_fitting(struct inspection *inspection, const json_t *schemas, json_t *value,
                            size_t enough)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(schemas) && count < enough; i++)
        count += fits(inspection, json_array_get(schemas, i), value);
    return count;
}

static bool check_combinations(struct inspection *inspection, const json_t *schema,
                               const struct place *place)
{
    json_t *rule = json_object_get(schema, "allOf");
    for (size_t i = 0; i < json_array_size(rule); i++)
        if (!check(inspection, json_array_get(rule, i), place))
            return false;
    rule = json_object_get(schema, "anyOf");
    if (rule && count_fitting(inspection, rule, place->value, 1) == 0)
        return fail(inspection, place, "must fit one of", rule);
    rule = json_object_get(schema, "oneOf");
    if (rule && count_fitting(inspection, rule, place->value, 2) != 1)
        return fail(inspection, place, "must fit exactly one of", rule);
    rule = json_object_get(schema, "not");
    if (rule && fits(inspection, rule, place->value))
        return fail(inspection, place, "must not fit", rule);
    rule = json_object_get(schema, "if");
    if (!rule)
        return true;
    const char *branch = fits(inspection, rule, place->value) ? "then" : "else";
    return check(inspection, json_object_get(schema, branch), place);
}

static bool check_keywords(struct inspection *inspection, const json_t *schema,
                           const struct place *place)
{
    if (!check_itself(inspection, schema, place))
        return false;
    if (json_is_array(place->value) && !check_array(inspection, schema, place))
        return false;
    if (json_is_object(place->value) && !check_object(inspection, schema, place))
        return false;
    return check(inspection, sdk_schema_resolve(inspection->root, json_object_get(schema, "$ref")),
                 place) &&
           check_combinations(inspection, schema, place);
}

static bool check(struct inspection *inspection, json_t *schema, const struct place *place)
{
    if (json_is_false(schema))
        return fail(inspection, place, "is not allowed", NULL);
    if (!json_is_object(schema))
        return true;
    inspection->is_too_deep |= inspection->depth == DEEPEST;
    if (inspection->is_too_deep)
        return false;
    inspection->depth++;
    bool does_fit = check_keywords(inspection, schema, place);
    inspection->depth--;
    return does_fit;
}

bool sdk_schema_check(json_t *schema, json_t *value, struct sdk_fault *fault)
{
    struct inspection inspection = {.root = schema, .fault = fault};
    fault->text[0] = '\0';
    if (!value)
        return sdk_add_fault(fault, "memory ran out");
    bool does_fit = check(&inspection, schema, &(struct place){.value = value});
    if (!inspection.is_too_deep)
        return does_fit;
    fault->text[0] = '\0';
    return sdk_add_fault(fault, "the object or its schema is nested too deeply");
}
