#include "lib/policy/variables.h"
#include "tests/fuzz/input.h"

#include <assert.h>
#include <string.h>

/* The seeds hold this word in names and values. */
#define SECRET "xyzzy"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct problem problem = {0};
    struct list variables = {0};
    if (variables_read_secrets(&arena, input_file(data, size), "fuzz.env", &variables, &problem)) {
        for (size_t index = 0; index < variables.count; index++) {
            const char *variable = variables.items[index];
            int length = (int)strcspn(variable, "=");
            const char *name = arena_format(&arena, "%.*s", length, variable);
            assert(variables_name_is_valid(name));
            assert(variables_get(&variables, name) == variable + length + 1);
        }
    } else {
        input_check_refusal(&problem);
        assert(!strstr(problem.text, SECRET));
    }
    arena_free(&arena);
    return 0;
}
