#include "jail/guard/guard.h"

enum {
    URL_ELICITATION_REQUIRED = -32042
};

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

/* The member, without any twin that the other side could read in its place. */
static json_t *only_member(json_t *object, const char *key)
{
    json_t *member = json_incref(json_object_get(object, key));

    if (message_has_twin(object, key)) {
        message_remove(object, key);
        json_object_set(object, key, member);
    }
    json_decref(member);
    return member;
}

void withhold_capabilities(const struct tool_rules *rules, json_t *capabilities)
{
    for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!rules->withholds[feature])
            continue;
        message_remove(capabilities, tool_rules_feature_name(feature));
        message_remove(only_member(only_member(capabilities, "tasks"), "requests"),
                       tool_rules_feature_name(feature));
    }
    if (rules->withholds[FEATURE_RESOURCES] && rules->withholds[FEATURE_PROMPTS])
        message_remove(capabilities, "completions");
}

static bool check_completion(const struct tool_rules *rules, json_t *params,
                             struct refusal *refusal)
{
    const json_t *type = only_member(json_object_get(params, "ref"), "type");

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
                only_member(json_object_iter_value(at), response_keys[i].key) != NULL)
                return withhold_refuse(refusal, response_keys[i].feature);
    return true;
}

bool withhold_from_request(const struct tool_rules *rules, enum role role, json_t *params,
                           struct refusal *refusal)
{
    withhold_capabilities(rules,
                          only_member(json_object_get(params, "_meta"), META_CLIENT_CAPABILITIES));
    if (role == ROLE_HANDSHAKE)
        withhold_capabilities(rules, json_object_get(params, "capabilities"));
    for (size_t i = 0; role == ROLE_LISTEN && i < COUNT(subscription_keys); i++)
        if (rules->withholds[subscription_keys[i].feature])
            message_remove(json_object_get(params, "notifications"), subscription_keys[i].key);
    if (role == ROLE_COMPLETE && !check_completion(rules, params, refusal))
        return false;
    return check_responses(rules, json_object_get(params, "inputResponses"), refusal);
}

/* The modern era's requests of a server come inside a result, or the news of a task. */
static bool check_input_requests(const struct tool_rules *rules, json_t *requests,
                                 struct refusal *refusal)
{
    if (requests != NULL && !json_is_null(requests) && !json_is_object(requests))
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL, "inputRequests is not an object");
    for (void *at = json_object_iter(requests); at; at = json_object_iter_next(requests, at)) {
        const struct method *method =
            methods_find(only_member(json_object_iter_value(at), "method"));

        if (method == NULL || method->senders != 1U << SIDE_PLUGIN)
            return guard_refuse(refusal, RPC_METHOD_NOT_FOUND, NULL,
                                "it asks for input by a method that MCP does not give a server");
        if (rules->withholds[method->feature])
            return withhold_refuse(refusal, method->feature);
    }
    return true;
}

bool withhold_check_demands(const struct tool_rules *rules, const json_t *message,
                            struct refusal *refusal)
{
    const json_t *code = json_object_get(json_object_get(message, "error"), "code");
    const json_t *result = json_object_get(message, "result");
    const json_t *body = result != NULL ? result : json_object_get(message, "params");

    if (rules->withholds[FEATURE_ELICITATION] && rpc_number(code) == URL_ELICITATION_REQUIRED)
        return withhold_refuse(refusal, FEATURE_ELICITATION);
    return check_input_requests(rules, json_object_get(body, "inputRequests"), refusal);
}
