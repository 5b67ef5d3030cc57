/* Follows "Backward Compatibility" in the stdio transport of MCP revision 2026-07-28. */
#include "chatserver-shim/session.h"

enum {
    PROBE_TIMEOUT_MS = 2000
};

static bool offers(const json_t *versions, bool (*is_of_era)(enum revision))
{
    for (size_t index = 0; index < json_array_size(versions); index++)
        if (is_of_era(revision_named(json_array_get(versions, index))))
            return true;
    return false;
}

bool shim_handshake_add_meta(const struct chatshim *session, json_t *meta)
{
    const struct shim_settings *settings = &session->settings;
    return json_object_update_missing_new(
               meta,
               json_pack("{ss sO sO sO*}", META_PROTOCOL_VERSION, revision_name(REVISION_LATEST),
                         META_CLIENT_INFO, settings->client, META_CLIENT_CAPABILITIES,
                         settings->capabilities, META_LOG_LEVEL, settings->log_level)) == 0;
}

/* A modern plugin that starts slowly may still answer the probe (server/discover) after this. We
 * keep that answer, and use it if the plugin rejects initialize. */
static void send_initialize(struct chatshim *session)
{
    session->handshake_damage = (struct shim_damage){0};
    session->phase = SHIM_INITIALIZING;
    session->initialize_id = ++session->last_id;
    shim_write_call(session, session->initialize_id, METHOD_INITIALIZE,
                    json_pack("{ss sO sO}", "protocolVersion", revision_name(REVISION_LAST_LEGACY),
                              "capabilities", session->settings.capabilities, "clientInfo",
                              session->settings.client));
}

void shim_handshake_begin(struct chatshim *session)
{
    if (session->settings.era == CHATSHIM_ERA_LEGACY) {
        send_initialize(session);
        return;
    }
    int timeout_ms = session->settings.timeout_ms / 2;
    if (timeout_ms <= 0 || timeout_ms > PROBE_TIMEOUT_MS)
        timeout_ms = PROBE_TIMEOUT_MS;
    session->phase = SHIM_PROBING;
    session->probe_id = ++session->last_id;
    session->probe_deadline =
        shim_deadline(session->settings.era == CHATSHIM_ERA_ANY ? timeout_ms : -1);
    shim_set_alarm(session, session->probe_deadline);

    json_t *params = json_pack("{s{}}", "_meta");
    if (!shim_handshake_add_meta(session, json_object_get(params, "_meta")))
        shim_abort_with(session, CHATSHIM_SYSTEM, "out of memory");
    shim_write_call(session, session->probe_id, METHOD_SERVER_DISCOVER, params);
}

static void become_ready(struct chatshim *session, enum revision revision, json_t *result,
                         json_t *identity)
{
    if (!shim_is_live(session))
        return;
    session->server =
        json_pack("{ss sO* sO* sO*}", "protocolVersion", revision_name(revision), "capabilities",
                  json_object_get(result, "capabilities"), "serverInfo", identity, "instructions",
                  json_object_get(result, "instructions"));
    if (!session->server) {
        shim_abort_with(session, CHATSHIM_SYSTEM, "out of memory");
        return;
    }
    session->revision = revision;
    session->modern = revision_is_modern(revision);
    session->phase = SHIM_READY;
    session->phase_deadline = SHIM_NEVER;
    struct shim_request *next = TAILQ_FIRST(&session->open);
    while (next && !next->finished) {
        struct shim_request *request = next;
        next = TAILQ_NEXT(request, link);
        shim_request_transmit(session, request);
    }
    shim_subscriptions_follow_lists(session);
    shim_emit(session,
              &(struct chatshim_event){.kind = CHATSHIM_EVENT_READY, .data = session->server});
    shim_wake_waiters(session);
}

static void become_modern(struct chatshim *session, json_t *result)
{
    become_ready(session, REVISION_LATEST, result,
                 json_object_get(json_object_get(result, "_meta"), META_SERVER_INFO));
}

static void refuse_versions(struct chatshim *session, const json_t *versions)
{
    struct buffer text = {0};
    struct chatshim_error error;
    shim_error(&error, CHATSHIM_PROTOCOL, "no MCP revision in common: the plugin offers %.200s",
               rpc_dump(&text, versions) ? text.bytes : "none that was asked for");
    buffer_free(&text);
    shim_abort(session, &error);
}

static void handle_probe_reply(struct chatshim *session, json_t *result, json_t *failure)
{
    const json_t *versions = json_object_get(result, "supportedVersions");
    bool usable = offers(versions, revision_is_modern);
    if (json_integer_value(json_object_get(failure, "code")) == RPC_UNSUPPORTED_VERSION)
        versions = json_object_get(json_object_get(failure, "data"), "supported");

    if (session->phase == SHIM_INITIALIZING) {
        if (usable && !session->discovery)
            session->discovery = json_incref(result);
    } else if (usable) {
        become_modern(session, result);
    } else if (session->settings.era == CHATSHIM_ERA_ANY &&
               (!versions || offers(versions, revision_is_legacy))) {
        send_initialize(session);
    } else {
        refuse_versions(session, versions);
    }
}

static void handle_initialize_reply(struct chatshim *session, json_t *result, json_t *failure)
{
    enum revision revision = revision_named(json_object_get(result, "protocolVersion"));
    if (failure && session->discovery) {
        become_modern(session, session->discovery);
    } else if (failure) {
        struct chatshim_error error;
        shim_rejection(&error, rpc_methods[METHOD_INITIALIZE].name, failure);
        error.status = CHATSHIM_PROTOCOL;
        shim_abort(session, &error);
    } else if (!revision_is_legacy(revision)) {
        refuse_versions(session, json_object_get(result, "protocolVersion"));
    } else {
        shim_write_call(session, 0, NOTIFY_INITIALIZED, NULL);
        if (session->settings.log_level &&
            json_object_get(json_object_get(result, "capabilities"), "logging"))
            shim_write_call(session, ++session->last_id, METHOD_LOGGING_SET_LEVEL,
                            json_pack("{sO}", "level", session->settings.log_level));
        become_ready(session, revision, result, json_object_get(result, "serverInfo"));
    }
}

void shim_handshake_reply(struct chatshim *session, int64_t id, json_t *message)
{
    json_t *failure = json_object_get(message, "error");
    json_t *result = json_object_get(message, "result");
    if (!json_is_object(failure))
        failure = NULL;
    if (id == 0 ? session->phase == SHIM_PROBING : id == session->probe_id)
        handle_probe_reply(session, result, failure);
    else if (id == session->initialize_id)
        handle_initialize_reply(session, result, failure);
}

void shim_handshake_note_damage(struct chatshim *session, int64_t id,
                                const struct shim_damage *damage)
{
    if (id == 0 ||
        id == (session->phase == SHIM_PROBING ? session->probe_id : session->initialize_id))
        shim_damage_note(session, &session->handshake_damage, damage);
}

void shim_handshake_expire(struct chatshim *session, int64_t now)
{
    if (session->phase >= SHIM_READY)
        return;
    bool is_damaged = shim_damage_is_due(session, &session->handshake_damage, now);
    bool can_fall_back =
        session->phase == SHIM_PROBING && session->settings.era == CHATSHIM_ERA_ANY;
    if (can_fall_back && (is_damaged || now >= session->probe_deadline)) {
        send_initialize(session);
    } else if (is_damaged) {
        struct chatshim_error error;
        shim_error(&error, CHATSHIM_PROTOCOL,
                   "the plugin's answer to the handshake cannot be read: %s",
                   session->handshake_damage.cause);
        shim_abort(session, &error);
    } else if (can_fall_back) {
        shim_set_alarm(session, session->probe_deadline);
    }
}
