/* Compares values as JSON Schema does. json_equal would tell 1 from 1.0. */
#include "plugins/sdk/sdk.h"

#include <string.h>

long double sdk_exact_number(const json_t *value)
{
    return json_is_integer(value) ? (long double)json_integer_value(value) : json_real_value(value);
}

static int compare_objects(json_t *one, json_t *other)
{
    /* Two objects are ordered by the first key, in sorted order, under which they differ. */
    const char *least = NULL;
    int order = 0;
    for (void *at = json_object_iter(one); at; at = json_object_iter_next(one, at)) {
        const char *key = json_object_iter_key(at);
        json_t *match = json_object_get(other, key);
        int here = match ? sdk_compare(json_object_iter_value(at), match) : 1;
        if (here != 0 && (!least || strcmp(key, least) < 0)) {
            least = key;
            order = here;
        }
    }
    for (void *at = json_object_iter(other); at; at = json_object_iter_next(other, at)) {
        const char *key = json_object_iter_key(at);
        if (!json_object_get(one, key) && (!least || strcmp(key, least) < 0)) {
            least = key;
            order = -1;
        }
    }
    return order;
}

size_t sdk_size_of(const json_t *value)
{
    return json_string_length(value) + json_array_size(value) + json_object_size(value);
}

int sdk_compare(json_t *one, json_t *other)
{
    if (json_is_number(one) && json_is_number(other))
        return (sdk_exact_number(one) > sdk_exact_number(other)) -
               (sdk_exact_number(one) < sdk_exact_number(other));
    if (json_typeof(one) != json_typeof(other))
        return json_typeof(one) < json_typeof(other) ? -1 : 1;
    if (sdk_size_of(one) != sdk_size_of(other))
        return sdk_size_of(one) < sdk_size_of(other) ? -1 : 1;
    if (json_is_string(one))
        return memcmp(json_string_value(one), json_string_value(other), sdk_size_of(one));
    int order = compare_objects(one, other);
    for (size_t i = 0; order == 0 && i < json_array_size(one); i++)
        order = sdk_compare(json_array_get(one, i), json_array_get(other, i));
    return order;
}

static int compare_pointed(const void *one, const void *other)
{
    return sdk_compare(*(json_t *const *)one, *(json_t *const *)other);
}

bool sdk_is_unique(const json_t *array)
{
    size_t count = json_array_size(array);
    json_t **items = calloc(count + 1, sizeof(json_t *));
    if (!items)
        return false;
    for (size_t i = 0; i < count; i++)
        items[i] = json_array_get(array, i);
    qsort(items, count, sizeof(json_t *), compare_pointed);
    size_t distinct = 1;
    while (distinct < count && sdk_compare(items[distinct - 1], items[distinct]) != 0)
        distinct++;
    free(items);
    return distinct >= count;
}
