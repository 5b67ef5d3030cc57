/* An MCP server whose one tool, `describe`, tells how it was started, and reads a file. */
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static json_t *read_file(const char *path)
{
    FILE *file = path != NULL ? fopen(path, "re") : NULL;
    char text[4096];

    if (file == NULL)
        return json_null();

    size_t length = fread(text, 1, sizeof text, file);

    fclose(file);
    return json_stringn(text, length);
}

static json_t *describe(char **argv, const char *path)
{
    json_t *arguments = json_array();
    json_t *environment = json_object();
    char folder[PATH_MAX];

    for (char **word = argv + 1; *word != NULL; word++)
        json_array_append_new(arguments, json_string(*word));
    for (char **variable = environ; *variable != NULL; variable++) {
        size_t length = strcspn(*variable, "=");

        json_object_setn_new(environment, *variable, length, json_string(*variable + length + 1));
    }
    return json_pack("{s:[], s:{s:s, s:o, s:o, s:s, s:o}}", "content", "structuredContent",
                     "program", argv[0], "arguments", arguments, "environment", environment,
                     "folder", getcwd(folder, sizeof folder), "file", read_file(path));
}

static json_t *answer(json_t *request, char **argv)
{
    const char *version = NULL;
    const char *path = NULL;

    if (json_unpack(request, "{s:{s:s}}", "params", "protocolVersion", &version) == 0)
        return json_pack("{s:s, s:{s:{}}, s:{s:s, s:s}}", "protocolVersion", version,
                         "capabilities", "tools", "serverInfo", "name", "tiny", "version", "1");
    json_unpack(request, "{s:{s:{s:s}}}", "params", "arguments", "read", &path);
    return describe(argv, path);
}

int main(int argc, char **argv)
{
    char *line = NULL;
    size_t size = 0;

    (void)argc;
    while (getline(&line, &size, stdin) > 0) {
        json_t *request = json_loads(line, 0, NULL);
        json_t *id = json_object_get(request, "id");

        if (id != NULL) {
            json_t *reply = json_pack("{s:s, s:O, s:o}", "jsonrpc", "2.0", "id", id, "result",
                                      answer(request, argv));

            json_dumpf(reply, stdout, JSON_COMPACT);
            putchar('\n');
            fflush(stdout);
            json_decref(reply);
        }
        json_decref(request);
    }
    free(line);
    return 0;
}
