/* `switchboard try`: lists or calls a plugin that is not installed. With --stdio it is the server;
 * without, it is a client of `switchboard try --stdio`. */
#include "admin/author/trial.h"
#include "admin/cli/command.h"
#include "admin/cli/options.h"
#include "chatserver-shim/chatshim.h"
#include "mcp/print.h"
#include "mcp/protocol.h"
#include "policy/variables.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SECONDS = 1000000,
};

struct try_request {
    struct trial trial;
    bool is_stdio;
    const char *timeout;
    int timeout_ms;
    struct list settings; /* of --env, as typed */
    struct list words;    /* FILE.so, TOOL, JSON */
    json_t *arguments;
};

static bool read_variable(struct arena *arena, const char *text, struct trial *trial,
                          struct problem *problem)
{
    const char *equals = strchrnul(text, '=');
    const char *name = arena_format(arena, "%.*s", (int)(equals - text), text);
    if (!variables_name_is_valid(name))
        return problem_set(problem, "--env takes NAME=VALUE, with letters, digits and _ in NAME");
    const char *value = *equals ? equals + 1 : getenv(name);
    if (!value)
        return problem_set(problem, "%s is not set here; export it, or give --env %s=VALUE", name,
                           name);
    variables_set(arena, &trial->variables, name, value);
    return true;
}

static bool read_timeout(const char *text, int *timeout_ms, struct problem *problem)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end != '\0' || !(seconds >= 0.001 && seconds <= MOST_SECONDS))
        return problem_set(problem, "--timeout takes seconds, from 0.001 to %d", MOST_SECONDS);
    *timeout_ms = (int)(seconds * 1000);
    return true;
}

static bool read_flags(struct arena *arena, int argc, char **argv, struct try_request *request)
{
    const struct flag flags[] = {
        {"env", .values = &request->settings},
        {"net", .given = &request->trial.uses_network},
        {"trace", .given = &request->trial.traces},
        {"timeout", .value = &request->timeout},
        {"verbose", .given = &request->trial.is_verbose},
        {"stdio", .given = &request->is_stdio},
        {0},
    };
    const struct options options = {.flags = flags, .least = 1, .most = 3};
    return options_parse(arena, argc, argv, &options, &request->words);
}

static bool read_values(struct arena *arena, struct try_request *request, struct problem *problem)
{
    if (request->is_stdio && (request->words.count > 1 || request->timeout))
        return problem_set(problem, "--stdio leaves the calls to you; give no tool or --timeout");
    if (request->timeout && !read_timeout(request->timeout, &request->timeout_ms, problem))
        return false;
    for (size_t i = 0; i < request->settings.count; i++)
        if (!read_variable(arena, request->settings.items[i], &request->trial, problem))
            return false;
    request->trial.library = request->words.items[0];
    if (request->words.count < 3)
        return true;
    json_error_t error;
    request->arguments = json_loads(request->words.items[2], JSON_ALLOW_NUL, &error);
    if (!json_is_object(request->arguments))
        return problem_set(problem, "the arguments must be a JSON object, like '{\"a\": 1}': %s",
                           request->arguments ? "this is an array" : error.text);
    return true;
}

static struct list server_command(struct arena *arena, const struct try_request *request)
{
    const struct trial *trial = &request->trial;
    struct list command = {0};
    const char *const words[] = {
        "/proc/self/exe",
        "try",
        "--stdio",
        trial->uses_network ? "--net" : NULL,
        trial->traces ? "--trace" : NULL,
        trial->is_verbose ? "--verbose" : NULL,
    };
    for (size_t i = 0; i < COUNT(words); i++)
        if (words[i])
            list_append(arena, &command, words[i]);
    for (size_t i = 0; i < request->settings.count; i++)
        list_append(arena, &command, arena_format(arena, "--env=%s", request->settings.items[i]));
    list_append(arena, &command, "--");
    list_append(arena, &command, trial->library);
    return command;
}

static void show_event(struct chatshim *session, const struct chatshim_event *event,
                       void *has_spoken)
{
    (void)session;
    if (event->kind == CHATSHIM_EVENT_STDERR) {
        *(bool *)has_spoken = true;
        print_text(stderr, event->bytes, event->size);
    } else if (event->kind == CHATSHIM_EVENT_PROGRESS || event->kind == CHATSHIM_EVENT_LOG) {
        fputs(event->kind == CHATSHIM_EVENT_LOG ? "log: " : "progress: ", stderr);
        print_json(stderr, event->data);
    }
}

static bool list_everything(struct chatshim *session, struct chatshim_error *error)
{
    static const struct {
        const char *capability;
        const char *heading;
        json_t *(*list)(struct chatshim *, struct chatshim_error *);
    } kinds[] = {
        {"tools", "Tools", chatshim_list_tools},
        {"resources", "Resources", chatshim_list_resources},
        {"resources", "Resource templates", chatshim_list_resource_templates},
        {"prompts", "Prompts", chatshim_list_prompts},
    };
    json_t *server = chatshim_server(session, error);
    bool is_listed = server;
    for (size_t i = 0; is_listed && i < COUNT(kinds); i++) {
        if (!json_object_get(json_object_get(server, "capabilities"), kinds[i].capability))
            continue;
        json_t *items = kinds[i].list(session, error);
        is_listed = items || error->rpc_code == RPC_METHOD_NOT_FOUND; /* templates are optional */
        if (json_array_size(items) > 0) {
            printf("%s:\n", kinds[i].heading);
            print_list(stdout, items);
        }
        json_decref(items);
    }
    json_decref(server);
    return is_listed;
}

/* Closing at once would lose what the plugin and the tracer say last. */
static void hear_out(struct chatshim *session)
{
    struct pollfd work = {.fd = chatshim_descriptor(session), .events = POLLIN};
    fflush(stdout);
    chatshim_stop(session);
    while (chatshim_process(session))
        poll(&work, 1, -1);
    chatshim_close(session);
}

static int converse(struct arena *arena, const struct try_request *request)
{
    bool has_spoken = false;
    struct chatshim_options options =
        CHATSHIM_OPTIONS(.command = server_command(arena, request).items, .handler = show_event,
                         .context = &has_spoken, .timeout_ms = request->timeout_ms);
    struct chatshim_error error;
    struct chatshim *session = chatshim_start(&options, &error);
    bool is_answered = false;
    int code = COMMAND_OK;
    if (session && request->words.count == 1) {
        is_answered = list_everything(session, &error);
    } else if (session) {
        json_t *result =
            chatshim_call_tool(session, request->words.items[1], request->arguments, &error);
        is_answered = result;
        if (result && !print_result(stdout, result))
            code = COMMAND_FAILED;
        json_decref(result);
    }
    if (session)
        hear_out(session);
    if (is_answered)
        return code;
    /* These verdicts only repeat the launcher's own line, which has just been shown. */
    bool is_repetition =
        has_spoken && (error.status == CHATSHIM_REFUSED || error.status == CHATSHIM_LIMIT ||
                       error.status == CHATSHIM_FORBIDDEN);
    if (!is_repetition)
        fprintf(stderr, "switchboard: %s\n", error.message);
    return chatshim_exit_code(&error);
}

static int carry_out(struct arena *arena, struct try_request *request)
{
    struct problem problem;
    if (!read_values(arena, request, &problem)) {
        command_fail("%s", problem.text);
        return COMMAND_MISUSED;
    }
    return request->is_stdio ? trial_run(arena, &request->trial) : converse(arena, request);
}

static int run_try(int argc, char **argv)
{
    struct arena arena = {0};
    struct try_request request = {0};
    int code =
        read_flags(&arena, argc, argv, &request) ? carry_out(&arena, &request) : COMMAND_MISUSED;
    json_decref(request.arguments);
    arena_free(&arena);
    return code;
}

COMMAND(run_try, "try",
        "FILE.so [--env NAME[=VALUE]]... [--net] [--trace] [--timeout=SECONDS] [--verbose] "
        "[--stdio | TOOL [JSON]]",
        "Run a plugin in the jail without installing it, and list what it offers or call a tool.");
