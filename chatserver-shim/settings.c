#include "chatserver-shim/settings.h"

#include "chatserver-shim/error.h"
#include "lib/base/installed.h"
#include "lib/base/verdict_flag.h"
#include "lib/mcp/json.h"
#include "lib/mcp/limits.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 60000,
    DEFAULT_GRACE_MS = 1000,
    LARGEST_MAX_MESSAGE = 1 << 30,
    LARGEST_OPTIONS = 4096,
};

bool shim_copy_sized(void *ours, size_t size, const void *theirs, struct chatshim_error *error)
{
    size_t given = theirs ? *(const size_t *)theirs : 0;
    memset(ours, 0, size);
    if (given < sizeof(size_t) || given > LARGEST_OPTIONS)
        return shim_error(error, CHATSHIM_MISUSE, "set the options' size to their sizeof");
    for (size_t index = size; index < given; index++)
        if (((const char *)theirs)[index])
            return shim_error(error, CHATSHIM_MISUSE, "an option needs a newer libchatshim");
    memcpy(ours, theirs, given < size ? given : size);
    *(size_t *)ours = size;
    return true;
}

/* The list and its strings in one allocation. */
static char **copy_words(const char *const *words)
{
    size_t count = 0;
    size_t bytes = 0;
    for (; words[count]; count++)
        bytes += strlen(words[count]) + 1;
    char **copy = malloc((count + 1) * sizeof(*copy) + bytes);
    if (!copy)
        return NULL;
    char *next = (char *)(copy + count + 1);
    for (size_t index = 0; index < count; index++) {
        copy[index] = next;
        next = stpcpy(next, words[index]) + 1;
    }
    copy[count] = NULL;
    return copy;
}

bool shim_settings_copy(struct shim_settings *copy, const struct shim_settings *settings,
                        struct chatshim_error *error)
{
    *copy = *settings;
    copy->command = copy_words((const char *const *)settings->command);
    if (settings->environment)
        copy->environment = copy_words((const char *const *)settings->environment);
    copy->client = json_deep_copy(settings->client);
    copy->capabilities =
        settings->capabilities ? json_deep_copy(settings->capabilities) : json_object();
    copy->log_level = json_deep_copy(settings->log_level);
    bool lacks_environment = settings->environment && !copy->environment;
    bool lacks_log_level = settings->log_level && !copy->log_level;
    if (copy->command && copy->client && copy->capabilities && !lacks_environment &&
        !lacks_log_level)
        return true;
    shim_settings_free(copy);
    return shim_memory_error(error);
}

static const char *find_fault(const struct chatshim_options *options)
{
    bool has_names = options->profile || options->plugin || options->instance;
    bool is_whole =
        options->command ? options->command[0] != NULL : options->profile && options->plugin;
    if (options->command && has_names)
        return "give either names or a command, not both";
    if (options->starter && (options->command || has_names))
        return "give a starter without names or a command";
    if (!options->starter && !is_whole)
        return "give a profile and a plugin, or a command";
    if (options->capabilities && !json_is_object(options->capabilities))
        return "the capabilities must be a JSON object";
    if ((unsigned)options->era > CHATSHIM_ERA_LEGACY)
        return "the era is unknown";
    if (options->grace_ms < 0)
        return "grace_ms cannot be negative";
    if (options->max_message > LARGEST_MAX_MESSAGE)
        return "max_message cannot be above 1 GiB";
    if (options->flags & ~(uint64_t)(CHATSHIM_KEEP_NUMBERS | CHATSHIM_RELAY))
        return "a flag needs a newer libchatshim";
    return NULL;
}

bool shim_settings_read(struct shim_settings *settings, const struct chatshim_options *options,
                        struct chatshim_error *error)
{
    struct chatshim_options given;
    if (!shim_copy_sized(&given, sizeof(given), options, error))
        return false;
    const char *fault = find_fault(&given);
    if (fault)
        return shim_error(error, CHATSHIM_MISUSE, "%s", fault);

    /* The launcher validates the names. */
    const char *launcher[] = {
        LAUNCHER_PATH,
        VERDICT_FLAG,
        "--profile",
        given.profile,
        "--plugin",
        given.plugin,
        given.instance ? "--instance" : NULL,
        given.instance,
        NULL,
    };
    struct shim_settings borrowed = {
        .starter = given.starter,
        .command = (char **)(given.command ? given.command : launcher),
        .environment = (char **)given.environment,
        .client = json_pack("{ss ss}", "name", given.client_name ? given.client_name : "chatshim",
                            "version", given.client_version ? given.client_version : VERSION),
        .capabilities = (json_t *)given.capabilities,
        .log_level = json_string(given.log_level),
        .era = given.era,
        .timeout_ms = given.timeout_ms ? given.timeout_ms : DEFAULT_TIMEOUT_MS,
        .grace_ms = given.grace_ms ? given.grace_ms : DEFAULT_GRACE_MS,
        .max_message = given.max_message ? given.max_message : RPC_MAX_MESSAGE,
        .parse_options =
            given.flags & CHATSHIM_KEEP_NUMBERS ? RPC_MEND | RPC_KEEP_NUMBERS : RPC_MEND,
        .relays = given.flags & CHATSHIM_RELAY,
        .handler = given.handler,
        .context = given.context,
    };
    bool is_utf8 = borrowed.client && (borrowed.log_level || !given.log_level);
    bool copied = is_utf8 ? shim_settings_copy(settings, &borrowed, error)
                          : shim_error(error, CHATSHIM_MISUSE, "the options' text must be UTF-8");
    json_decref(borrowed.client);
    json_decref(borrowed.log_level);
    return copied;
}

void shim_settings_free(struct shim_settings *settings)
{
    free(settings->command);
    free(settings->environment);
    json_decref(settings->client);
    json_decref(settings->capabilities);
    json_decref(settings->log_level);
    *settings = (struct shim_settings){0};
}
