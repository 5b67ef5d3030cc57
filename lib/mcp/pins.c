#include "lib/mcp/pins.h"

#include "lib/mcp/limits.h"

#include <unistd.h>

#define CURE "run 'switchboard tools pin' for the plugin"

const char *pins_era_name(enum pins_era era)
{
    return era == PINS_MODERN ? "modern" : "legacy";
}

json_t *pins_of_era(const json_t *pins, enum pins_era era)
{
    return json_object_get(pins, pins_era_name(era));
}

bool pins_is_read_only(const json_t *tool)
{
    return json_is_true(json_object_get(json_object_get(tool, "annotations"), "readOnlyHint"));
}

static bool has_named_tools(const json_t *server)
{
    const json_t *tools = json_object_get(server, "tools");
    for (size_t i = 0; i < json_array_size(tools); i++)
        if (!rpc_c_string(json_object_get(json_array_get(tools, i), "name")))
            return false;
    return json_is_array(tools);
}

static bool is_well_formed(const json_t *pins)
{
    for (enum pins_era era = 0; era < PINS_ERA_COUNT; era++)
        if (pins_of_era(pins, era) && !has_named_tools(pins_of_era(pins, era)))
            return false;
    return json_integer_value(json_object_get(pins, "format")) == PINS_FORMAT &&
           (pins_of_era(pins, PINS_MODERN) || pins_of_era(pins, PINS_LEGACY));
}

json_t *pins_parse(const char *text, size_t length, const char *path, struct problem *problem)
{
    /* Parsed, 16 MiB of "{}," would take more than a gigabyte. */
    if (rpc_count_values(text, length) > (size_t)PINS_ERA_COUNT * RPC_MAX_VALUES) {
        problem_set(problem, "%s holds more values than any list of tools may; " CURE, path);
        return NULL;
    }

    json_error_t error;
    json_t *pins = rpc_parse(text, length, RPC_KEEP_NUMBERS | RPC_REFUSE_REPEATED_KEYS, &error);
    if (is_well_formed(pins))
        return pins;
    if (pins)
        problem_set(problem, "%s does not hold pins of format %d; " CURE, path, PINS_FORMAT);
    else
        problem_set(problem, "%s:%d: %s; " CURE, path, error.line, error.text);
    json_decref(pins);
    return NULL;
}

json_t *pins_read(int descriptor, const char *path, struct problem *problem)
{
    struct buffer text = {0};
    char piece[4096];
    ssize_t count = 0;
    json_t *pins = NULL;
    while (text.length <= PINS_MAX_SIZE && (count = read(descriptor, piece, sizeof piece)) > 0)
        buffer_add(&text, piece, (size_t)count);
    if (count < 0 || text.has_failed)
        problem_set(problem, "cannot read %s: %m", path);
    else if (text.length > PINS_MAX_SIZE)
        problem_set(problem, "%s is over the limit of %d MiB; " CURE, path, PINS_MAX_SIZE >> 20);
    else
        pins = pins_parse(text.bytes ? text.bytes : "", text.length, path, problem);
    buffer_free(&text);
    return pins;
}
