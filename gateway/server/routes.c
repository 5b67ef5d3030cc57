#include "gateway/server/routes.h"

#include "gateway/server/client_table.h"
#include "gateway/server/endpoint.h"
#include "gateway/server/health.h"
#include "gateway/server/identify.h"
#include "gateway/server/jail.h"
#include "gateway/server/metrics.h"
#include "lib/base/strings.h"

#include <bsd/string.h>
#include <stdio.h>

#define ENDPOINT_PATH "/mcp/"
#define METADATA_PATH "/.well-known/oauth-protected-resource"

enum {
    URL_SIZE = 512
};

static bool is_method(const struct exchange *exchange, const char *method)
{
    return strcmp(exchange->method, method) == 0;
}

/* The PLUGIN of /mcp/PLUGIN, which people also type with a slash at its end. */
static bool plugin_in_path(const char *path, char plugin[NAME_SIZE])
{
    if (!string_starts_with(path, ENDPOINT_PATH))
        return false;
    path += strlen(ENDPOINT_PATH);

    size_t length = strcspn(path, "/");

    snprintf(plugin, NAME_SIZE, "%.*s", (int)length, path);
    return length < NAME_SIZE && strlen(path + length) <= 1 && name_is_valid(plugin);
}

/* The gateway's URL as this request named it. The Host header is not trusted, but the result goes
 * only to its sender. */
static void write_own_url(const struct exchange *exchange, char url[URL_SIZE])
{
    const char *host = http_header(exchange, "Host");
    const char *forwarded = http_header(exchange, "X-Forwarded-Proto");
    bool is_secure = http_has_tls() || (forwarded != NULL && strcasecmp(forwarded, "https") == 0);

    snprintf(url, URL_SIZE, "%s://%.300s", is_secure ? "https" : "http",
             host != NULL && string_is_made_of(host, ".-_:[]") ? host : "localhost");
}

/* Whether a client's users get their tokens by OAuth, for that plugin or with "" for any. */
static bool uses_oauth(const struct client *client, const char *plugin)
{
    return client->users == CLIENT_USER_IN_JWT &&
           strcasecmp(client->user_header, "Authorization") == 0 &&
           (plugin[0] == '\0' || client_find_plugin(client, plugin) != NULL);
}

/* RFC 9728. NULL if no client uses OAuth: others would be sent to a login that does not exist. */
static json_t *describe_resource(const struct exchange *exchange, const char *plugin)
{
    json_t *issuers = json_array();
    const char *audience = NULL;
    char url[URL_SIZE];

    for (size_t i = 0; i < client_table.count; i++) {
        const struct client *client = &client_table.entries[i].client;

        if (!uses_oauth(client, plugin))
            continue;
        json_array_append_new(issuers, json_string(client->issuer));
        if (audience == NULL && client->audience != NULL && strstr(client->audience, "://") != NULL)
            audience = client->audience;
    }
    if (json_array_size(issuers) == 0) {
        json_decref(issuers);
        return NULL;
    }
    write_own_url(exchange, url);
    if (plugin[0] != '\0') {
        strlcat(url, ENDPOINT_PATH, sizeof url);
        strlcat(url, plugin, sizeof url);
    }
    return json_pack("{ss so s[s]}", "resource", audience != NULL ? audience : url,
                     "authorization_servers", issuers, "bearer_methods_supported", "header");
}

static void add_challenge(struct exchange *exchange, const char *plugin)
{
    json_t *metadata = describe_resource(exchange, plugin);
    struct buffer challenge = {0};
    char url[URL_SIZE];

    write_own_url(exchange, url);
    buffer_add_string(&challenge, "Bearer realm=\"mcp-switchboard\"");
    if (http_header(exchange, "Authorization") != NULL)
        buffer_add_string(&challenge, ", error=\"invalid_token\"");
    if (metadata != NULL)
        buffer_add_format(&challenge, ", resource_metadata=\"%s" METADATA_PATH "%s%s\"", url,
                          plugin[0] != '\0' ? ENDPOINT_PATH : "", plugin);
    exchange->challenge = challenge.has_failed ? NULL : strdup(challenge.bytes);
    buffer_free(&challenge);
    json_decref(metadata);
}

static bool admit_origin(struct exchange *exchange)
{
    const char *origin = http_header(exchange, "Origin");

    for (size_t i = 0; origin != NULL && i < client_table.settings.origins.count; i++)
        exchange->allows_origin |= strcasecmp(client_table.settings.origins.items[i], origin) == 0;
    if (origin == NULL || exchange->allows_origin)
        return true;
    response_refuse(
        exchange, FAILURE_ORIGIN,
        "pages from '%.200s' may not use the gateway; add it to 'origins' in gateway.ini", origin);
    return false;
}

static void admit_user(struct exchange *exchange, const char *plugin)
{
    struct failure failure;
    enum identification outcome = identify(exchange, &failure);

    if (outcome == IDENTITY_AWAITS_KEYS) {
        http_postpone(exchange);
        return;
    }
    if (outcome == IDENTIFIED && user_plugins_admit(exchange, &failure))
        return;
    if (failure.kind == FAILURE_UNAUTHORIZED)
        add_challenge(exchange, plugin);
    response_fail(exchange, &failure);
}

void routes_admit(struct exchange *exchange)
{
    char plugin[NAME_SIZE];

    client_table_refresh();
    if (!admit_origin(exchange) || is_method(exchange, "OPTIONS"))
        return;
    if (plugin_in_path(exchange->path, plugin))
        admit_user(exchange, plugin);
    else if (strcmp(exchange->path, "/plugins") == 0)
        admit_user(exchange, "");
    else if (!is_method(exchange, "GET") && !is_method(exchange, "HEAD"))
        response_refuse(exchange, FAILURE_NOT_FOUND, "a plugin's URL is /mcp/PLUGIN");
}

static json_t *describe_plugin(const struct client *client, const struct client_plugin *plugin,
                               const char *own_url)
{
    const struct plugin_config *config = plugin_config_get(client, plugin);
    const struct manifest *manifest = config->refusal == NULL ? &config->manifest : NULL;
    json_t *required = json_array();
    json_t *optional = json_array();

    if (client->user_header != NULL && strcasecmp(client->user_header, "Authorization") != 0)
        json_array_append_new(required, json_string(client->user_header));
    for (size_t i = 0; manifest != NULL && i < manifest->pass_env.count; i++) {
        const char *name = manifest->pass_env.items[i];
        const char *header = client_find_header(client, name);

        if (header != NULL)
            json_array_append_new(list_contains(&manifest->require_env, name) ? required : optional,
                                  json_string(header));
    }
    return json_pack("{ss ss? ss++ so so}", "name", plugin->name, "description",
                     manifest != NULL ? manifest->description : NULL, "url", own_url, ENDPOINT_PATH,
                     plugin->name, "required_headers", required, "optional_headers", optional);
}

static void serve_plugins(struct exchange *exchange, const struct client *client)
{
    json_t *plugins = json_array();
    char url[URL_SIZE];

    write_own_url(exchange, url);
    for (size_t i = 0; i < client->plugin_count; i++)
        json_array_append_new(plugins, describe_plugin(client, &client->plugins[i], url));
    response_json(exchange, 200, plugins);
}

/* Another client's plugin looks like one that does not exist. */
static void serve_user(struct exchange *exchange)
{
    const struct client_entry *entry = client_table_find(exchange->principal.client);
    char name[NAME_SIZE];
    bool is_endpoint = plugin_in_path(exchange->path, name);

    if (entry == NULL)
        response_refuse(exchange, FAILURE_UNAUTHORIZED, "the client has been removed");
    else if (!is_endpoint && is_method(exchange, "GET"))
        serve_plugins(exchange, &entry->client);
    else if (!is_endpoint)
        response_refuse(exchange, FAILURE_NOT_FOUND, "/plugins takes only GET");
    else if (client_find_plugin(&entry->client, name) == NULL)
        response_refuse(exchange, FAILURE_NOT_FOUND,
                        "this client has no plugin '%s'; GET /plugins lists those that it has",
                        name);
    else
        endpoint_serve(exchange, &entry->client, client_find_plugin(&entry->client, name));
}

static void serve_metadata(struct exchange *exchange, const char *resource)
{
    char plugin[NAME_SIZE] = "";
    json_t *metadata = resource[0] == '\0' || plugin_in_path(resource, plugin)
                           ? describe_resource(exchange, plugin)
                           : NULL;

    if (metadata != NULL)
        response_json(exchange, 200, metadata);
    else
        response_refuse(exchange, FAILURE_NOT_FOUND, "no client gets its tokens for this by OAuth");
}

void routes_serve(struct exchange *exchange)
{
    struct buffer text = {0};

    if (exchange->quota != NULL) {
        serve_user(exchange);
    } else if (is_method(exchange, "OPTIONS")) {
        response_empty(exchange, 204);
    } else if (strcmp(exchange->path, "/healthz") == 0) {
        health_serve(exchange);
    } else if (strcmp(exchange->path, "/metrics") == 0) {
        metrics_write(&text, jails_limit());
        response_text(exchange, 200, "text/plain; version=0.0.4", &text);
    } else if (string_starts_with(exchange->path, METADATA_PATH)) {
        serve_metadata(exchange, exchange->path + strlen(METADATA_PATH));
    } else {
        response_refuse(exchange, FAILURE_NOT_FOUND, "a plugin's URL is /mcp/PLUGIN");
    }
}
