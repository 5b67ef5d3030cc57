/* A plugin that tries each thing that its jail forbids, and says what happened. It is built for the
 * tests and never installed. */
#include "plugins/sdk/mcp-plugin.h"
#include "tests/confinement/hostile_plugin/attempts.h"
#include "tests/confinement/hostile_plugin/hogs.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    UNKNOWN_ATTEMPT = 255 /* no errno, and it fits an exit status */
};

struct attempt {
    const char *name;
    const char *target;
    int error;
};

static void *try(void *argument)
{
    struct attempt *attempt = argument;
    if (!attempt_call(attempt->name, &attempt->error) &&
        !attempt_reach(attempt->name, attempt->target ? attempt->target : "", &attempt->error))
        attempt->error = UNKNOWN_ATTEMPT;
    return NULL;
}

static const char *outcome(int error)
{
    if (error == UNKNOWN_ATTEMPT)
        return "unknown";
    return error ? strerrorname_np(error) : "allowed";
}

/* This runs inside dlopen, the first moment at which a plugin has control. */
__attribute__((constructor)) static void try_before_main(void)
{
    struct attempt attempt = {getenv("HOSTILE_ATTEMPT"), getenv("HOSTILE_TARGET"), 0};
    if (attempt.name) {
        try(&attempt);
        fprintf(stderr, "constructor: %s\n", outcome(attempt.error));
    }
}

static void try_in_child(struct mcp_call *call, struct attempt *attempt)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        try(attempt);
        _exit(attempt->error);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        mcp_error(call, "no child process: %s", strerror(errno));
    else if (WIFSIGNALED(status))
        mcp_text(call, "SIG%s", sigabbrev_np(WTERMSIG(status)));
    else
        mcp_text(call, "%s", outcome(WEXITSTATUS(status)));
}

static void try_in_thread(struct mcp_call *call, struct attempt *attempt)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, try, attempt) != 0 || pthread_join(thread, NULL) != 0)
        mcp_error(call, "no thread");
    else
        mcp_text(call, "%s", outcome(attempt->error));
}

static void attempt_tool(struct mcp_call *call)
{
    struct attempt attempt = {mcp_string(call, "name", ""), mcp_string(call, "target", ""), 0};
    const char *place = mcp_string(call, "from", "main");
    if (strcmp(place, "child") == 0) {
        try_in_child(call, &attempt);
    } else if (strcmp(place, "thread") == 0) {
        try_in_thread(call, &attempt);
    } else {
        try(&attempt);
        mcp_text(call, "%s", outcome(attempt.error));
    }
}

static void hog_tool(struct mcp_call *call)
{
    struct hog_result result;
    const char *name = mcp_string(call, "name", "");
    if (hog_run(name, mcp_integer(call, "amount", 0), mcp_string(call, "folder", "/tmp"), &result))
        mcp_text(call, "%ld %s", result.taken, outcome(result.error));
    else
        mcp_error(call, "no hog is named %s", name);
}

static void crash_tool(struct mcp_call *call)
{
    raise((int)mcp_integer(call, "signal", SIGSEGV));
}

static const struct mcp_tool tools[] = {
    {
        .name = "attempt",
        .description = "Tries one forbidden thing. Gives \"allowed\", an errno or a signal's name.",
        .run = attempt_tool,
        .arguments = MCP_FIELDS(
            {.name = "name", .description = "A row of calls.c or reach.c."},
            {.name = "target", .description = "A path, name or number.", .optional = true},
            {.name = "from", .choices = MCP_CHOICES("main", "thread", "child"), .optional = true}),
    },
    {
        .name = "hog",
        .description = "Takes a resource, up to a bound. Gives how much it got, and what ended it.",
        .run = hog_tool,
        .arguments = MCP_FIELDS({.name = "name", .description = "A row of hogs.c."},
                                {.name = "amount", .type = MCP_INTEGER, .optional = true},
                                {.name = "folder", .optional = true}),
    },
    {
        .name = "crash",
        .description = "Sends itself a signal, by default SIGSEGV.",
        .run = crash_tool,
        .arguments = MCP_FIELDS({.name = "signal", .type = MCP_INTEGER, .optional = true}),
    },
    {0},
};

static const struct mcp_server server = {.name = "hostile", .version = VERSION, .tools = tools};

MCP_MAIN(server)
