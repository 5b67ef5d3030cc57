/* One table of fields gives both the JSON Schema that the client sees and the check of values. */
#include "plugins/sdk/sdk.h"

#include <math.h>
#include <string.h>

static const char type_names[][sizeof "boolean"] = {
    [MCP_STRING] = "string",   [MCP_INTEGER] = "integer", [MCP_NUMBER] = "number",
    [MCP_BOOLEAN] = "boolean", [MCP_ARRAY] = "array",     [MCP_OBJECT] = "object",
};

/* C sets an omitted bound to 0. So a minimum of 0 counts only if the maximum is above 0, and a
 * maximum of 0 only if the minimum is below 0. */
static double lowest(const struct mcp_field *field)
{
    return field->minimum != 0 || field->maximum > 0 ? field->minimum : -INFINITY;
}

static double highest(const struct mcp_field *field)
{
    return field->maximum != 0 || field->minimum < 0 ? field->maximum : INFINITY;
}

/* NULL for an infinite bound, which JSON cannot write and the schema does not need. */
static json_t *bound(double number)
{
    json_t *real = json_real(number);
    if (!sdk_is_whole(real))
        return real;
    json_decref(real);
    return json_integer((json_int_t)number);
}

json_t *sdk_field_choices(const struct mcp_field *field)
{
    json_t *choices = field->choices ? json_array() : NULL;
    for (const char *const *choice = field->choices; choice && *choice; choice++)
        choices = sdk_appended(choices, json_string(*choice));
    return choices;
}

static json_t *schema_of(const struct mcp_field *field)
{
    json_t *schema = json_pack("{s:s, s:s*, s:o*, s:o*, s:o*}", "type", type_names[field->type],
                               "description", field->description, "minimum", bound(lowest(field)),
                               "maximum", bound(highest(field)), "enum", sdk_field_choices(field));
    if (!field->schema ||
        json_object_update_missing_new(schema, json_loads(field->schema, 0, NULL)) == 0)
        return schema;
    json_decref(schema);
    return NULL;
}

json_t *sdk_fields_schema(const struct mcp_field *fields)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    for (const struct mcp_field *field = fields; field && field->name; field++) {
        if (json_object_set_new(properties, field->name, schema_of(field)) != 0) {
            json_decref(properties);
            properties = NULL;
        }
        if (!field->optional)
            required = sdk_appended(required, json_string(field->name));
    }
    return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

bool sdk_add_fault(struct sdk_fault *fault, const char *format, ...)
{
    size_t used = strlen(fault->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fault->text + used, sizeof fault->text - used, format, arguments);
    va_end(arguments);
    return false;
}

static bool has_type(const json_t *value, enum mcp_type type)
{
    switch (type) {
    case MCP_STRING:
        return json_is_string(value);
    case MCP_INTEGER:
        return sdk_is_whole(value);
    case MCP_NUMBER:
        return json_is_number(value);
    case MCP_BOOLEAN:
        return json_is_boolean(value);
    case MCP_ARRAY:
        return json_is_array(value);
    case MCP_OBJECT:
        return json_is_object(value);
    }
    return false;
}

static bool check_choice(const struct mcp_field *field, const json_t *value,
                         struct sdk_fault *fault)
{
    for (const char *const *choice = field->choices; *choice; choice++)
        if (rpc_equals(value, *choice))
            return true;
    sdk_add_fault(fault, "\"%s\" must be one of:", field->name);
    for (const char *const *choice = field->choices; *choice; choice++)
        sdk_add_fault(fault, "%s %s", choice == field->choices ? "" : ",", *choice);
    return false;
}

static bool check_bounds(const struct mcp_field *field, double number, struct sdk_fault *fault)
{
    double low = lowest(field);
    double high = highest(field);
    if (number >= low && number <= high)
        return true;
    if (isinf(high))
        return sdk_add_fault(fault, "\"%s\" must be at least %.15g", field->name, low);
    if (isinf(low))
        return sdk_add_fault(fault, "\"%s\" must be at most %.15g", field->name, high);
    return sdk_add_fault(fault, "\"%s\" must be from %.15g to %.15g", field->name, low, high);
}

static bool check_value(const struct mcp_field *field, const json_t *value, struct sdk_fault *fault)
{
    if (!has_type(value, field->type))
        return sdk_add_fault(fault, "\"%s\" must be of type %s", field->name,
                             type_names[field->type]);
    if (json_is_number(value) && !check_bounds(field, json_number_value(value), fault))
        return false;
    if (json_is_string(value) && !field->allows_nul && !rpc_c_string(value))
        return sdk_add_fault(fault, "\"%s\" must not hold U+0000", field->name);
    return !field->choices || check_choice(field, value, fault);
}

static bool check_name(const struct mcp_field *fields, const char *name, struct sdk_fault *fault)
{
    for (const struct mcp_field *field = fields; field && field->name; field++)
        if (strcmp(field->name, name) == 0)
            return true;
    sdk_add_fault(fault, "\"%.100s\" is unknown; expected%s", name,
                  fields && fields->name ? ":" : " none");
    for (const struct mcp_field *field = fields; field && field->name; field++)
        sdk_add_fault(fault, "%s %s", field == fields ? "" : ",", field->name);
    return false;
}

static bool check_further_keywords(const struct mcp_field *fields, json_t *object,
                                   struct sdk_fault *fault)
{
    const struct mcp_field *field = fields;
    while (field && field->name && !(field->schema && json_object_get(object, field->name)))
        field++;
    if (!field || !field->name)
        return true;
    json_t *schema = sdk_fields_schema(fields);
    bool fits = schema
                    ? sdk_schema_check(schema, object, fault)
                    : sdk_add_fault(fault, "they cannot be checked: a .schema is no JSON object");
    json_decref(schema);
    return fits;
}

/* Models write null for what they mean to leave out, so an optional null is taken out. */
bool sdk_fields_check(const struct mcp_field *fields, json_t *object, struct sdk_fault *fault)
{
    fault->text[0] = '\0';
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!check_name(fields, json_object_iter_key(at), fault))
            return false;
    for (const struct mcp_field *field = fields; field && field->name; field++) {
        const json_t *value = json_object_get(object, field->name);
        if (field->optional && (!value || json_is_null(value)))
            json_object_del(object, field->name);
        else if (!value)
            return sdk_add_fault(fault, "\"%s\" is missing", field->name);
        else if (!check_value(field, value, fault))
            return false;
    }
    return check_further_keywords(fields, object, fault);
}
