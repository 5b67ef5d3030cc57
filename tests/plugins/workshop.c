/* A server that uses what the showcase does without. Its environment varies it: see main. */
#include "plugins/sdk/mcp-plugin.h"

#include <pthread.h>

static void accept_call(struct mcp_call *call)
{
    mcp_text(call, "ran %s", mcp_subject(call));
}

static void linger(struct mcp_call *call)
{
    mcp_progress(call, 0, 0, NULL);
    if (mcp_wait(call, -1, 0, (int)mcp_integer(call, "milliseconds", -1)) == MCP_CANCELLED)
        (void)fputs("linger was cancelled\n", stderr);
    mcp_text(call, "lingered");
}

static void talk(struct mcp_call *call)
{
    mcp_log(call, MCP_LOG_DEBUG, "step %d", 1);
    mcp_log(call, MCP_LOG_INFO, "step %d", 2);
    mcp_log(call, MCP_LOG_ERROR, "step %d", 3);
}

static void interview(struct mcp_call *call)
{
    const json_t *form = mcp_elicit(call, "age", "How old?",
                                    MCP_FIELDS({.name = "age", .type = MCP_INTEGER, .minimum = 1}));
    const char *wish = form ? mcp_sample(call, "wish", "Wish them well", 20) : NULL;
    if (wish)
        mcp_text(call, "%s at %d", wish, (int)json_number_value(json_object_get(form, "age")));
    else
        mcp_error(call, "no interview");
}

static void ask_freely(struct mcp_call *call)
{
    json_t *answer = mcp_ask(call, "free", mcp_string(call, "method", ""),
                             json_incref(mcp_argument(call, "params")));
    if (answer)
        mcp_structured(call, json_incref(answer));
}

/* The tool "learn" sets the schemas of a tool "learnt", whose result is its arguments. */
static pthread_mutex_t lesson_lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *lesson;

static void learn(struct mcp_call *call)
{
    pthread_mutex_lock(&lesson_lock);
    json_decref(lesson);
    lesson = json_deep_copy(mcp_argument(call, "lesson"));
    pthread_mutex_unlock(&lesson_lock);
    mcp_list_changed(MCP_TOOLS);
}

static void give_value(struct mcp_call *call)
{
    mcp_structured(call, json_pack("{s:O*}", "value", mcp_argument(call, "value")));
}

static void more_tools(struct mcp_call *call)
{
    pthread_mutex_lock(&lesson_lock);
    json_t *copy = json_deep_copy(lesson);
    pthread_mutex_unlock(&lesson_lock);
    if (json_object_get(copy, "failure"))
        mcp_error(call, "the catalogue is down");
    else if (copy)
        mcp_offer_tool(call,
                       &(struct mcp_tool){
                           .name = json_string_value(json_object_get(copy, "name")),
                           .input_schema = json_string_value(json_object_get(copy, "input")),
                           .output_schema = json_string_value(json_object_get(copy, "output")),
                           .run = give_value,
                       });
    json_decref(copy);
}

static void suggest_pages(struct mcp_call *call)
{
    for (int page = 0; page < 150; page++) {
        char name[64];
        (void)snprintf(name, sizeof name, "%s%d", mcp_string(call, "book", "Page"), page);
        mcp_suggest(call, name);
    }
}

static void more_resources(struct mcp_call *call)
{
    char uri[32];
    char type[] = "text/plain";
    for (int number = 1; number <= 2; number++) {
        (void)snprintf(uri, sizeof uri, "shop://%d", number);
        mcp_offer_resource(
            call, &(struct mcp_resource){.uri = uri, .mime_type = type, .run = accept_call});
    }
    mcp_offer_resource(call, &(struct mcp_resource){.uri = "shop://{book}/{page}",
                                                    .run = accept_call,
                                                    .complete = suggest_pages});
}

static void more_prompts(struct mcp_call *call)
{
    char description[] = "Made just now";
    mcp_offer_prompt(
        call, &(struct mcp_prompt){
                  .name = "paint",
                  .description = description,
                  .run = accept_call,
                  .arguments =
                      MCP_FIELDS({.name = "colour", .choices = MCP_CHOICES("red", "rose", "blue")}),
              });
}

static void *announce(void *uri)
{
    mcp_resource_changed(uri);
    return NULL;
}

static void touch(struct mcp_call *call)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, announce, (void *)mcp_string(call, "uri", "")) == 0)
        pthread_join(thread, NULL);
}

static const struct mcp_field limited[] = {
    {.name = "floor", .type = MCP_NUMBER, .optional = true, .minimum = 1},
    {.name = "ceiling", .type = MCP_NUMBER, .optional = true, .maximum = -1},
    {.name = "exact", .type = MCP_NUMBER, .optional = true, .minimum = 2, .maximum = 2},
    {.name = "word", .optional = true, .schema = "{\"minLength\": 2, \"maxLength\": 3}"},
    {.name = "tags",
     .type = MCP_ARRAY,
     .optional = true,
     .schema = "{\"items\": {\"type\": \"string\"}}"},
    {0},
};

static struct mcp_tool tools[] = {
    {.name = "limited", .run = accept_call, .arguments = limited},
    {.name = "talk", .run = talk},
    {.name = "linger",
     .run = linger,
     .arguments = MCP_FIELDS({.name = "milliseconds", .type = MCP_INTEGER, .optional = true})},
    {.name = "interview",
     .run = interview,
     .arguments = MCP_FIELDS({.name = "topic", .optional = true})},
    {.name = "ask", .run = ask_freely, .input_schema = "{\"type\": \"object\"}"},
    {.name = "learn",
     .run = learn,
     .arguments = MCP_FIELDS({.name = "lesson", .type = MCP_OBJECT})},
    {.name = "touch", .run = touch, .arguments = MCP_FIELDS({.name = "uri"})},
    {.name = "lookahead",
     .run = accept_call,
     .arguments = MCP_FIELDS({.name = "word", .schema = "{\"pattern\": \"(?=a)\"}"})},
    {0},
};

int main(void)
{
    const char *parallel = getenv("PARALLEL");
    if (getenv("SAME_NAMES"))
        tools[1].name = tools[0].name;
    struct mcp_server server = {
        .tools = tools,
        .more_tools = more_tools,
        .more_resources = more_resources,
        .more_prompts = more_prompts,
        .parallel = parallel ? (unsigned)strtoul(parallel, NULL, 10) : 0,
        .logging = !getenv("NO_LOGGING"),
        .subscriptions = true,
    };
    return mcp_serve(&server) ? EXIT_SUCCESS : EXIT_FAILURE;
}
