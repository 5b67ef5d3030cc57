#include "tests/plugins/showcase.h"

#include <math.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static void echo(struct mcp_call *call)
{
    mcp_text(call, "%s", mcp_string(call, "text", NULL));
}

static void describe(struct mcp_call *call)
{
    mcp_structured(call, json_pack("{s:I, s:f, s:b, s:s, s:O*}", "count",
                                   (json_int_t)mcp_integer(call, "count", -1), "ratio",
                                   mcp_number(call, "ratio", 0.5), "flag",
                                   mcp_boolean(call, "flag", true), "colour",
                                   mcp_string(call, "colour", "none"), "items",
                                   mcp_argument(call, "items")));
}

static void fail(struct mcp_call *call)
{
    mcp_text(call, "half a result");
    mcp_error(call, "%s failed", mcp_subject(call));
    mcp_text(call, "the other half");
}

static void misfit(struct mcp_call *call)
{
    mcp_structured(call, json_pack("{s:s}", "count", "three"));
}

static void garble(struct mcp_call *call)
{
    mcp_text(call, "é\xff€\xed\xa0\x80😀\xe2\x82");
}

static void media(struct mcp_call *call)
{
    const char *bytes = mcp_string(call, "bytes", "\xff\xfe");
    mcp_bytes(call, mcp_string(call, "type", NULL), bytes, strlen(bytes));
}

static void noisy(struct mcp_call *call)
{
    puts("noise from puts");
    (void)!write(STDOUT_FILENO, "noise from write\n", strlen("noise from write\n"));
    mcp_text(call, "standard input gave %d", getchar());
}

static void count(struct mcp_call *call)
{
    long long steps = mcp_integer(call, "steps", 0);
    for (long long step = 1; step <= steps; step++) {
        mcp_progress(call, (double)step, (double)steps, "counting");
        mcp_progress(call, (double)step, (double)steps, "no further");
    }
    mcp_text(call, "counted");
}

static void linger(struct mcp_call *call)
{
    mcp_progress(call, 0, 0, NULL);
    if (mcp_boolean(call, "spin", false))
        while (!mcp_cancelled(call))
            continue;
    if (mcp_wait(call, -1, 0, (int)mcp_integer(call, "milliseconds", -1)) == MCP_CANCELLED)
        (void)fputs("linger was cancelled\n", stderr);
    mcp_progress(call, 1, 0, NULL);
    mcp_text(call, "lingered");
}

static void await_pipe(struct mcp_call *call)
{
    int ends[2];
    if (pipe(ends) != 0)
        return;
    enum mcp_wait empty = mcp_wait(call, ends[0], POLLIN, 1);
    close(ends[1]);
    enum mcp_wait closed = mcp_wait(call, ends[0], POLLIN, -1);
    close(ends[0]);
    mcp_text(call, "%s", empty == MCP_TIMED_OUT && closed == MCP_READY ? "as poll" : "otherwise");
}

static const struct mcp_field values[] = {
    {.name = "count", .type = MCP_INTEGER, .minimum = 1, .maximum = 10},
    {.name = "ratio", .type = MCP_NUMBER, .optional = true, .maximum = INFINITY},
    {.name = "flag", .type = MCP_BOOLEAN, .optional = true},
    {.name = "colour", .optional = true, .choices = MCP_CHOICES("none", "red", "grün")},
    {.name = "items", .type = MCP_ARRAY, .optional = true, .schema = "{\"maxItems\": 5}"},
    {0},
};

static const struct mcp_tool tools[] = {
    {.name = "echo", .run = echo, .arguments = MCP_FIELDS({.name = "text"}), .title = "Echo"},
    {.name = "describe", .run = describe, .arguments = values, .results = values},
    {.name = "fail", .run = fail, .results = values, .hints = MCP_ADDITIVE},
    {.name = "misfit", .run = misfit, .results = values},
    {.name = "garble", .run = garble},
    {.name = "media",
     .run = media,
     .arguments = MCP_FIELDS({.name = "type"}, {.name = "bytes", .optional = true})},
    {.name = "noisy", .run = noisy},
    {.name = "count",
     .run = count,
     .arguments = MCP_FIELDS({.name = "steps", .type = MCP_INTEGER, .maximum = 100000})},
    {.name = "linger",
     .run = linger,
     .arguments = MCP_FIELDS({.name = "milliseconds", .type = MCP_INTEGER, .optional = true},
                             {.name = "spin", .type = MCP_BOOLEAN, .optional = true})},
    {.name = "await_pipe", .run = await_pipe},
    {.name = "unfinished"},
    {0},
};

static void greeting(struct mcp_call *call)
{
    mcp_text(call, "grüezi");
}

static void note(struct mcp_call *call)
{
    if (strcmp(mcp_string(call, "owner", ""), "absent") == 0)
        mcp_not_found(call);
    mcp_text(call, "%s|%s", mcp_string(call, "owner", ""), mcp_string(call, "path", ""));
}

static const struct mcp_resource resources[] = {
    {.uri = "show://greeting", .name = "greeting", .run = greeting, .mime_type = "text/plain"},
    {.uri = "show://logo", .name = "logo", .run = media, .mime_type = "image/png"},
    {.uri = "show://broken", .run = fail},
    {.uri = "show://notes/{owner}/{+path}.txt", .name = "note", .run = note},
    {.uri = "show://people/{owner}", .name = "person", .run = note},
    {0},
};

static void review(struct mcp_call *call)
{
    mcp_text(call, "Review %s %s", mcp_string(call, "code", ""),
             mcp_string(call, "tone", "kindly"));
    mcp_speaker(call, MCP_ASSISTANT);
    mcp_text(call, "Gladly");
}

static const struct mcp_prompt prompts[] = {
    {.name = "review",
     .description = "Asks for a review",
     .run = review,
     .arguments = MCP_FIELDS({.name = "code"}, {.name = "tone", .optional = true})},
    {.name = "broken", .run = fail},
    {0},
};

const struct mcp_server showcase = {
    .name = "showcase",
    .version = "1.2.3",
    .instructions = "For tests",
    .tools = tools,
    .resources = resources,
    .prompts = prompts,
};
