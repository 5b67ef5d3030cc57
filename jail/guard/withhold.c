#include "jail/guard/guard.h"

#include "lib/mcp/keys.h"
#include "lib/mcp/tool_filter.h"

struct feature_key {
    const char *key;
    enum feature feature;
};

static const struct feature_key subscription_keys[] = {
    {"resourceSubscriptions", FEATURE_RESOURCES},
    {"resourcesListChanged", FEATURE_RESOURCES},
    {"promptsListChanged", FEATURE_PROMPTS},
};

/* An item of inputResponses does not say what it answers, but each kind has a key of its own. */
static const struct feature_key response_keys[] = {
    {"model", FEATURE_SAMPLING},
    {"action", FEATURE_ELICITATION},
    {"roots", FEATURE_ROOTS},
};

bool withhold_refuse(struct refusal *refusal, enum feature feature)
{
    const char *name = tool_rules_feature_name(feature);

    return guard_refuse(refusal, RPC_METHOD_NOT_FOUND, "withhold",
                        "the feature is withheld (the rule 'withhold = %s' under [tools])", name);
}

static bool check_completion(const struct tool_rules *rules, json_t *params,
                             struct refusal *refusal)
{
    const json_t *type = rpc_sole_member(json_object_get(params, "ref"), "type");

    if (rules->withholds[FEATURE_RESOURCES] && !rpc_equals(type, "ref/prompt"))
        return withhold_refuse(refusal, FEATURE_RESOURCES);
    if (rules->withholds[FEATURE_PROMPTS] && !rpc_equals(type, "ref/resource"))
        return withhold_refuse(refusal, FEATURE_PROMPTS);
    return true;
}

static bool check_responses(const struct tool_rules *rules, json_t *responses,
                            struct refusal *refusal)
{
    for (void *at = json_object_iter(responses); at; at = json_object_iter_next(responses, at))
        for (size_t i = 0; i < COUNT(response_keys); i++)
            if (rules->withholds[response_keys[i].feature] &&
                rpc_sole_member(json_object_iter_value(at), response_keys[i].key) != NULL)
                return withhold_refuse(refusal, response_keys[i].feature);
    return true;
}

bool withhold_from_request(struct guard *guard, struct request_in_phase *request,
                           struct refusal *refusal)
{
    const struct tool_rules *rules = &guard->rules;
    enum rpc_method_id method = rpc_method_id(request->method);
    json_t *params = request->params;

    tool_filter_capabilities(
        rules, rpc_sole_member(json_object_get(params, "_meta"), META_CLIENT_CAPABILITIES));
    if (method == METHOD_INITIALIZE || method == METHOD_SERVER_DISCOVER)
        tool_filter_capabilities(rules, json_object_get(params, "capabilities"));
    for (size_t i = 0; method == METHOD_SUBSCRIPTIONS_LISTEN && i < COUNT(subscription_keys); i++)
        if (rules->withholds[subscription_keys[i].feature])
            rpc_remove_key(json_object_get(params, "notifications"), subscription_keys[i].key);
    if (method == METHOD_COMPLETION_COMPLETE && !check_completion(rules, params, refusal))
        return false;
    return check_responses(rules, json_object_get(params, "inputResponses"), refusal);
}

/* The modern era's requests of a server come inside a result, or inside a task's status. */
static bool check_input_requests(const struct tool_rules *rules, json_t *requests,
                                 struct refusal *refusal)
{
    if (requests != NULL && !json_is_null(requests) && !json_is_object(requests))
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL, "inputRequests is not an object");
    for (void *at = json_object_iter(requests); at; at = json_object_iter_next(requests, at)) {
        const struct rpc_method *method =
            rpc_method_named(rpc_c_string(rpc_sole_member(json_object_iter_value(at), "method")));

        if (method == NULL || rpc_method_has(method, RPC_FROM_CLIENT))
            return guard_refuse(refusal, RPC_METHOD_NOT_FOUND, NULL,
                                "it asks for input by a method that MCP does not give a server");
        if (rules->withholds[method->feature])
            return withhold_refuse(refusal, method->feature);
    }
    return true;
}

bool withhold_check_input_requests(const struct tool_rules *rules, const json_t *message,
                                   struct refusal *refusal)
{
    const json_t *code = json_object_get(json_object_get(message, "error"), "code");
    const json_t *result = json_object_get(message, "result");
    const json_t *body = result != NULL ? result : json_object_get(message, "params");

    if (rules->withholds[FEATURE_ELICITATION] && rpc_number(code) == RPC_URL_ELICITATION_REQUIRED)
        return withhold_refuse(refusal, FEATURE_ELICITATION);
    return check_input_requests(rules, json_object_get(body, "inputRequests"), refusal);
}

bool withhold_from_reply(struct guard *guard, const struct open_request *request, json_t *reply,
                         struct refusal *refusal)
{
    enum rpc_method_id method = rpc_method_id(request->method);
    json_t *capabilities = json_object_get(json_object_get(reply, "result"), "capabilities");

    if (!guard->is_tool_listing &&
        (method == METHOD_INITIALIZE || method == METHOD_SERVER_DISCOVER))
        tool_filter_capabilities(&guard->rules, capabilities);
    return withhold_check_input_requests(&guard->rules, reply, refusal);
}
