/* chatserver-shim: one request to a plugin, from the command line. */
#include "base/problem.h"
#include "chatserver-shim/text.h"
#include "mcp/print.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define PROGRAM "chatserver-shim"

enum {
    /* What --verbose shows of a plugin that floods. */
    MOST_VERBOSE_BYTES = 1 << 20,
    DEFAULT_TIMEOUT_MS = 30000,
};

static const char usage[] =
    "usage: " PROGRAM " ACTION --profile=NAME --plugin=NAME [OPTION...] [OPERAND...]\n"
    "       " PROGRAM " ACTION [OPTION...] [OPERAND...] -- COMMAND [ARGUMENT...]\n"
    "\n"
    "Starts a jailed plugin, or a command such as ssh that leads to one, and makes one request.\n"
    "\n"
    "  list                 list the tools\n"
    "  call TOOL [JSON]     call a tool; JSON is an object of arguments, or - to read stdin\n"
    "  resources            list the resources\n"
    "  read URI             read a resource\n"
    "  prompts              list the prompts\n"
    "  prompt NAME [JSON]   get a prompt\n"
    "\n"
    "  --instance=NAME      whose state the plugin gets\n"
    "  --timeout=SECONDS    for the start and the request together (default 30)\n"
    "  --json               print the result as the plugin sent it\n"
    "  --verbose            show progress, logs and the plugin's stderr\n"
    "  --help, --version\n"
    "\n"
    "Exit codes: 1 the tool reported an error, 2 usage, 3 request rejected, 4 protocol error,\n"
    "5 crash, 6 limit, 7 forbidden system call, 8 other failure, 124 timed out, 125 refused,\n"
    "126 cannot load, 127 no such plugin.\n";

static const struct action {
    const char *name;
    const char *operands;
    int least;
    int most;
    json_t *(*list)(struct chatshim *, struct chatshim_error *);
    json_t *(*get)(struct chatshim *, const char *, const json_t *, struct chatshim_error *);
} actions[] = {
    {"list", "no operand", 0, 0, chatshim_list_tools, NULL},
    {"call", "TOOL [JSON]", 1, 2, NULL, chatshim_call_tool},
    {"resources", "no operand", 0, 0, chatshim_list_resources, NULL},
    {"read", "URI", 1, 1, NULL, NULL},
    {"prompts", "no operand", 0, 0, chatshim_list_prompts, NULL},
    {"prompt", "NAME [JSON]", 1, 2, NULL, chatshim_get_prompt},
};

struct invocation {
    struct chatshim_options options;
    const struct action *action;
    const char *name;
    json_t *arguments;
    bool json;
    size_t shown; /* bytes, by --verbose */
};

static void show_event(struct chatshim *session, const struct chatshim_event *event, void *context)
{
    (void)session;
    struct invocation *invocation = context;
    bool is_note = event->kind == CHATSHIM_EVENT_PROGRESS || event->kind == CHATSHIM_EVENT_LOG;
    if (invocation->shown > MOST_VERBOSE_BYTES)
        return;
    invocation->shown +=
        is_note ? json_dumpb(event->data, NULL, 0, JSON_ENCODE_ANY) + 1 : event->size;
    if (invocation->shown > MOST_VERBOSE_BYTES) {
        fputs("\n" PROGRAM ": the plugin says too much; the rest is not shown\n", stderr);
    } else if (is_note) {
        fputs(event->kind == CHATSHIM_EVENT_LOG ? "log: " : "progress: ", stderr);
        print_json(stderr, event->data);
    } else {
        print_text(stderr, event->bytes, event->size);
    }
    fflush(stderr);
}

static bool read_timeout(const char *text, int *timeout_ms, struct chatshim_error *error)
{
    char *end;
    double milliseconds = strtod(text, &end) * 1000;
    if (*end || !(milliseconds >= 1 && milliseconds <= INT_MAX))
        return shim_error(error, CHATSHIM_MISUSE, "--timeout=%s: give seconds, such as 30 or 0.5",
                          text);
    *timeout_ms = (int)milliseconds;
    return true;
}

static bool take_option(struct invocation *invocation, int letter, struct chatshim_error *error)
{
    struct chatshim_options *options = &invocation->options;
    switch (letter) {
    case 'p':
        options->profile = optarg;
        break;
    case 'n':
        options->plugin = optarg;
        break;
    case 'i':
        options->instance = optarg;
        break;
    case 't':
        return read_timeout(optarg, &options->timeout_ms, error);
    case 'j':
        invocation->json = true;
        break;
    case 'v':
        options->handler = show_event;
        options->context = invocation;
        options->log_level = "debug";
        break;
    default:
        fputs(letter == 'h' ? usage : PROGRAM " " VERSION "\n", stdout);
        exit(EXIT_SUCCESS);
    }
    return true;
}

static bool read_options(struct invocation *invocation, int argc, char **argv,
                         struct chatshim_error *error)
{
    static const struct option known[] = {
        {"profile", required_argument, NULL, 'p'},
        {"plugin", required_argument, NULL, 'n'},
        {"instance", required_argument, NULL, 'i'},
        {"timeout", required_argument, NULL, 't'},
        {"json", no_argument, NULL, 'j'},
        {"verbose", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    bool seen[COUNT(known)] = {0};
    int index = 0;
    for (int letter; (letter = getopt_long(argc, argv, ":", known, &index)) != -1;) {
        if (letter == ':')
            return shim_error(error, CHATSHIM_MISUSE, "%s needs a value", argv[optind - 1]);
        if (letter == '?' && strncmp(argv[optind - 1], "--", 2) != 0)
            return shim_error(error, CHATSHIM_MISUSE, "unknown option -%c; see --help", optopt);
        if (letter == '?')
            return shim_error(error, CHATSHIM_MISUSE, "unknown option %s; see --help",
                              argv[optind - 1]);
        if (seen[index])
            return shim_error(error, CHATSHIM_MISUSE, "--%s is given twice", known[index].name);
        seen[index] = true;
        if (!take_option(invocation, letter, error))
            return false;
    }
    return true;
}

static bool read_arguments(struct invocation *invocation, const char *text,
                           struct chatshim_error *error)
{
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    json_error_t syntax;
    invocation->arguments = strcmp(text, "-") == 0 ? json_loadf(stdin, flags, &syntax)
                                                   : json_loads(text, flags, &syntax);
    return json_is_object(invocation->arguments) ||
           shim_error(error, CHATSHIM_MISUSE,
                      "the arguments must be a JSON object, such as '{\"text\": \"hi\"}'%s%s",
                      invocation->arguments ? "" : ": ", invocation->arguments ? "" : syntax.text);
}

static bool read_operands(struct invocation *invocation, int count, char **words,
                          struct chatshim_error *error)
{
    for (size_t index = 0; count > 0 && index < COUNT(actions); index++)
        if (strcmp(words[0], actions[index].name) == 0)
            invocation->action = &actions[index];
    const struct action *action = invocation->action;
    if (!action)
        return shim_error(
            error, CHATSHIM_MISUSE,
            "the action is list, call, resources, read, prompts or prompt; see --help");
    if (count - 1 < action->least || count - 1 > action->most)
        return shim_error(error, CHATSHIM_MISUSE, "%s takes %s", action->name, action->operands);
    invocation->name = count > 1 ? words[1] : NULL;
    return count <= 2 || read_arguments(invocation, words[2], error);
}

static bool read_command_line(struct invocation *invocation, int argc, char **argv,
                              struct chatshim_error *error)
{
    int ours = 0;
    while (ours < argc && strcmp(argv[ours], "--") != 0)
        ours++;
    if (ours < argc)
        invocation->options.command = (const char *const *)argv + ours + 1;
    return read_options(invocation, ours, argv, error) &&
           read_operands(invocation, ours - optind, argv + optind, error);
}

static json_t *ask(struct chatshim *session, const struct invocation *invocation,
                   struct chatshim_error *error)
{
    const struct action *action = invocation->action;
    if (action->list)
        return action->list(session, error);
    if (action->get)
        return action->get(session, invocation->name, invocation->arguments, error);
    return chatshim_read_resource(session, invocation->name, error);
}

static bool show(const json_t *result, bool json, struct chatshim_error *error)
{
    if (json)
        print_json(stdout, result);
    else if (json_is_array(result))
        print_list(stdout, result);
    else
        print_result(stdout, result);
    return (fflush(stdout) == 0 && !ferror(stdout)) || shim_system_error(error, "write the result");
}

/* The message, then the end of the plugin's stderr unless the session is NULL. */
static void show_failure(struct chatshim *session, const struct chatshim_error *error)
{
    char errors[4096] = "";
    if (session)
        chatshim_stderr(session, errors, sizeof(errors));
    fprintf(stderr, PROGRAM ": %s\n", error->message);

    /* The launcher's line is already the message. */
    char *repeated = strstr(errors, "launcher: ");
    if (repeated && strstr(repeated, error->message) &&
        (repeated == errors || repeated[-1] == '\n'))
        *repeated = '\0';
    if (*errors) {
        fputs(PROGRAM ": the end of the plugin's stderr:\n", stderr);
        print_indented(stderr, errors);
    }
}

int main(int argc, char **argv)
{
    struct invocation invocation = {
        .options = CHATSHIM_OPTIONS(.client_name = PROGRAM, .timeout_ms = DEFAULT_TIMEOUT_MS),
    };
    struct chatshim_error error;
    struct chatshim *session = NULL;
    json_t *result = NULL;
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (read_command_line(&invocation, argc, argv, &error))
        session = chatshim_start(&invocation.options, &error);
    if (session)
        result = ask(session, &invocation, &error);

    int exit_code = json_is_true(json_object_get(result, "isError")) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (!result || !show(result, invocation.json, &error)) {
        bool tail_helps = !invocation.options.handler && error.status != CHATSHIM_REJECTED;
        show_failure(tail_helps ? session : NULL, &error);
        exit_code = chatshim_exit_code(&error);
    }
    chatshim_close(session);
    json_decref(result);
    json_decref(invocation.arguments);
    return exit_code;
}
