/* `switchboard try`: lists or calls a plugin. With --stdio it is the server; without, it is a
 * client of `switchboard try --stdio`. */
#include "admin/author/try_request.h"
#include "admin/cli/command.h"
#include "admin/commands/plugin_flags.h"
#include "chatserver-shim/chatshim.h"
#include "lib/mcp/print.h"
#include "lib/mcp/protocol.h"

#include <poll.h>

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

static json_t *ask(struct chatshim *session, const struct try_request *request,
                   struct chatshim_error *error)
{
    if (request->resource)
        return chatshim_read_resource(session, request->resource, error);
    if (request->prompt)
        return chatshim_get_prompt(session, request->prompt, request->arguments, error);
    return chatshim_call_tool(session, request->tool, request->arguments, error);
}

static int converse(struct arena *arena, const struct try_request *request)
{
    const struct list server = try_request_server_command(arena, request);
    bool has_spoken = false;
    struct chatshim_options options =
        CHATSHIM_OPTIONS(.command = server.items, .handler = show_event, .context = &has_spoken,
                         .timeout_ms = request->timeout_ms);
    struct chatshim_error error;
    struct chatshim *session = chatshim_start(&options, &error);
    bool is_answered = false;
    int code = COMMAND_OK;
    if (session && !request->tool && !request->prompt && !request->resource) {
        is_answered = list_everything(session, &error);
    } else if (session) {
        json_t *result = ask(session, request, &error);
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

/* The download comes first, so that no client's timeout counts it. */
static int fetch_and_run(struct arena *arena, struct try_request *request)
{
    struct trial *trial = &request->trial;
    struct problem problem;
    if (!trial->fetched && (trial->recipe || trial->source.reference)) {
        if (!trial_fetch(arena, trial, &problem)) {
            command_fail("%s", problem.text);
            return problem.exit_code;
        }
        if (trial->fetched)
            trial_remove_afterwards(trial->fetched);
    }
    return request->is_stdio ? trial_run(arena, trial) : converse(arena, request);
}

static int run_try(int argc, char **argv)
{
    struct arena arena = {0};
    struct try_request request = {0};
    int code = COMMAND_MISUSED;
    if (try_request_read(&arena, argc, argv, &request))
        code = fetch_and_run(&arena, &request);
    json_decref(request.arguments);
    arena_free(&arena);
    return code;
}

COMMAND(run_try, "try",
        "[PATH | --npm=PACKAGE | --python=PACKAGE | --image=REFERENCE | --plugin=NAME]\n"
        "        [--net] [--trace] [--no-backtrace] [--verbose]\n"
        "        [--recipe=RECIPE] [--state-folder=FOLDER] [--instance=I]\n" PLUGIN_FLAGS_USAGE
        "        [TOOL [JSON] | --prompt=NAME [JSON] | --resource=URI | --stdio]\n"
        "        [--timeout=SECONDS] [-- COMMAND...]",
        "Run a plugin in the jail without installing it, and list what it offers or call it.");
