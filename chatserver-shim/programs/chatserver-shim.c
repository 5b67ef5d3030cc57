/* chatserver-shim: one request to a plugin, from the command line. */
#include "chatserver-shim/error.h"
#include "chatserver-shim/snapshot.h"
#include "chatserver-shim/verdict.h"
#include "lib/base/problem.h"
#include "lib/mcp/json.h"
#include "lib/mcp/print.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define PROGRAM "chatserver-shim"

enum {
    /* What --verbose shows of a plugin that floods. */
    MOST_VERBOSE_BYTES = 1 << 20,
    LONGEST_STDERR_LINE = 4096,
    MOST_LAUNCHER_BYTES = 16384,
    DEFAULT_TIMEOUT_MS = 30000,
};

static const char usage[] =
    "usage: " PROGRAM " ACTION --plugin=NAME [OPTION...] [OPERAND...]\n"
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
    "  --profile=NAME       needed unless the plugin's manifest names just one\n"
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
    bool verbose;
    size_t shown; /* bytes, by --verbose */
    char *only_profile;
    struct buffer stderr_line;    /* so far */
    struct buffer launcher_lines; /* each ends with a NUL */
};

static void keep_if_the_launchers(struct invocation *invocation)
{
    struct buffer *line = &invocation->stderr_line;
    const char *start = line->bytes ? strstr(line->bytes, LAUNCHER_PREFIX) : NULL;
    if (start && invocation->launcher_lines.length < MOST_LAUNCHER_BYTES)
        buffer_add(&invocation->launcher_lines, start, strlen(start) + 1);
    buffer_cut(line, 0);
}

/* Keeps the launcher's lines from stderr. They name a host that was denied, which the plugin itself
 * often misreports as a bad token. */
static void gather_launcher_lines(struct chatshim *session, const struct chatshim_event *event,
                                  void *context)
{
    (void)session;
    struct invocation *invocation = context;
    for (size_t at = 0; at < event->size; at++) {
        if (event->bytes[at] == '\n')
            keep_if_the_launchers(invocation);
        else if (invocation->stderr_line.length < LONGEST_STDERR_LINE)
            buffer_add(&invocation->stderr_line, event->bytes + at, 1);
    }
}

static void show_event(struct chatshim *session, const struct chatshim_event *event, void *context)
{
    (void)session;
    struct invocation *invocation = context;
    bool is_note = event->kind == CHATSHIM_EVENT_PROGRESS || event->kind == CHATSHIM_EVENT_LOG;
    if (invocation->shown > MOST_VERBOSE_BYTES)
        return;
    struct buffer note = {0};
    invocation->shown += is_note && rpc_dump_line(&note, event->data) ? note.length : event->size;
    buffer_free(&note);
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

static bool apply_option(struct invocation *invocation, int letter, struct chatshim_error *error)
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
        invocation->verbose = true;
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
        if (!apply_option(invocation, letter, error))
            return false;
    }
    return true;
}

static bool read_stdin(struct buffer *text, struct chatshim_error *error)
{
    char bytes[BUFSIZ];
    size_t size;
    do
        size = fread(bytes, 1, sizeof(bytes), stdin);
    while (buffer_add(text, bytes, size) && size == sizeof(bytes));
    return (!ferror(stdin) && !text->has_failed) || shim_system_error(error, "read stdin");
}

static bool read_arguments(struct invocation *invocation, const char *operand,
                           struct chatshim_error *error)
{
    struct buffer text = {0};
    json_error_t syntax;
    bool is_read = strcmp(operand, "-") == 0
                       ? read_stdin(&text, error)
                       : buffer_add_string(&text, operand) || shim_memory_error(error);
    if (is_read)
        invocation->arguments = rpc_parse(text.bytes, text.length,
                                          RPC_REFUSE_REPEATED_KEYS | RPC_KEEP_NUMBERS, &syntax);
    buffer_free(&text);
    if (!is_read || json_is_object(invocation->arguments))
        return is_read;
    return shim_error(error, CHATSHIM_MISUSE,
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

static bool choose_profile(struct invocation *invocation, struct chatshim_error *error)
{
    struct chatshim_options *options = &invocation->options;
    if (options->command || options->profile)
        return true;
    if (!options->plugin)
        return shim_error(error, CHATSHIM_MISUSE, "give --plugin, or a command after --");
    invocation->only_profile = shim_only_profile(options->plugin, error);
    options->profile = invocation->only_profile;
    return options->profile;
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
           read_operands(invocation, ours - optind, argv + optind, error) &&
           choose_profile(invocation, error);
}

static json_t *run_action(struct chatshim *session, const struct invocation *invocation,
                          struct chatshim_error *error)
{
    const struct action *action = invocation->action;
    if (action->list)
        return action->list(session, error);
    if (action->get)
        return action->get(session, invocation->name, invocation->arguments, error);
    return chatshim_read_resource(session, invocation->name, error);
}

static bool show_result(const json_t *result, bool json, struct chatshim_error *error)
{
    if (json && !print_json(stdout, result))
        return shim_memory_error(error);
    if (!json && json_is_array(result))
        print_list(stdout, result);
    else if (!json)
        print_result(stdout, result);
    return (fflush(stdout) == 0 && !ferror(stdout)) || shim_system_error(error, "write the result");
}

/* Leaves out those that the failure's message or the end of stderr will show. */
static void show_launcher_lines(const struct buffer *lines, const char *message, const char *tail)
{
    for (size_t at = 0; at < lines->length; at += strlen(lines->bytes + at) + 1) {
        const char *line = lines->bytes + at;
        if ((*message && strstr(line, message)) || strstr(tail, line))
            continue;
        print_text(stderr, line, strlen(line));
        putc('\n', stderr);
    }
}

static void show_failure(struct chatshim *session, const struct invocation *invocation,
                         const struct chatshim_error *error)
{
    char tail[4096] = "";
    if (session && !invocation->verbose && error->status != CHATSHIM_REJECTED)
        chatshim_stderr(session, tail, sizeof(tail));
    show_launcher_lines(&invocation->launcher_lines, error->message, tail);
    fprintf(stderr, PROGRAM ": %s\n", error->message);

    /* The launcher's last line may be the message already. */
    for (char *line = strstr(tail, LAUNCHER_PREFIX); line; line = strstr(line + 1, LAUNCHER_PREFIX))
        if ((line == tail || line[-1] == '\n') &&
            memmem(line, strcspn(line, "\n"), error->message, strlen(error->message)))
            *line = '\0';
    if (*tail) {
        fputs(PROGRAM ": the end of the plugin's stderr:\n", stderr);
        print_indented(stderr, tail);
    }
}

int main(int argc, char **argv)
{
    struct invocation invocation = {
        .options = CHATSHIM_OPTIONS(.client_name = PROGRAM, .timeout_ms = DEFAULT_TIMEOUT_MS,
                                    .flags = CHATSHIM_KEEP_NUMBERS,
                                    .handler = gather_launcher_lines, .context = &invocation),
    };
    struct chatshim_error error;
    struct chatshim *session = NULL;
    json_t *result = NULL;
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (read_command_line(&invocation, argc, argv, &error))
        session = chatshim_start(&invocation.options, &error);
    if (session) {
        result = run_action(session, &invocation, &error);
        chatshim_process(session); /* for what came on stderr just before the answer */
    }

    int exit_code = json_is_true(json_object_get(result, "isError")) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (result && show_result(result, invocation.json, &error)) {
        show_launcher_lines(&invocation.launcher_lines, "", "");
    } else {
        show_failure(session, &invocation, &error);
        exit_code = chatshim_exit_code(&error);
    }
    chatshim_close(session);
    json_decref(result);
    json_decref(invocation.arguments);
    buffer_free(&invocation.stderr_line);
    buffer_free(&invocation.launcher_lines);
    free(invocation.only_profile);
    return exit_code;
}
