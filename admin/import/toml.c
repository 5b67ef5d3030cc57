#include "admin/import/toml.h"

#include "lib/base/buffer.h"
#include "lib/base/installed.h"
#include "lib/base/strings.h"
#include "lib/os/process.h"

#include <stdlib.h>
#include <unistd.h>

#define PYTHON "/usr/bin/python3"

enum {
    TIME_LIMIT_SECONDS = 60
};

static bool convert(struct arena *arena, const char *action, const char *input, const char *path,
                    const char **output, struct problem *problem)
{
    const struct process process = {
        .argv = STRINGS(PYTHON, "-I", (DATA_DIR "/toml_bridge.py"), action),
        .environment = process_system_environment,
        .input = input,
        .output = PROCESS_CAPTURE_ALL,
        .errors = PROCESS_CAPTURE,
        .timeout_seconds = TIME_LIMIT_SECONDS,
    };
    struct process_result result;

    if (access(PYTHON, X_OK) != 0)
        return problem_set(problem, "%s is TOML, which Python reads; run 'apt install python3'",
                           path);
    if (!process_run(arena, &process, &result, problem))
        return false;
    *output = result.output;
    return result.code == 0 ||
           problem_set(problem, "%s: %s", path, string_before(arena, result.errors, "\n"));
}

json_t *toml_parse(struct arena *arena, const char *bytes, size_t length, const char *path,
                   struct problem *problem)
{
    struct buffer encoded = {0};
    const char *text = NULL;

    /* A program's input is a string, and UTF-16 holds NULs. */
    buffer_add_base64(&encoded, bytes, length);

    bool good = encoded.has_failed ? problem_set(problem, "%s is too large for the memory", path)
                                   : convert(arena, "read", encoded.bytes, path, &text, problem);
    json_t *document = good ? json_loads(text, 0, NULL) : NULL;

    buffer_free(&encoded);
    if (good && document == NULL)
        problem_set(problem, "%s holds \\u0000 or a number that no program can be given; remove it",
                    path);
    return document;
}

bool toml_write(struct arena *arena, const json_t *document, const char **text,
                struct problem *problem)
{
    char *input = json_dumps(document, JSON_ENSURE_ASCII);
    bool good = convert(arena, "write", input, "the new entries", text, problem);

    free(input);
    return good;
}
