/* The input is tried as gateway.ini, as a client's file and as its file of keys. */
#include "lib/policy/client.h"
#include "lib/policy/gateway.h"
#include "tests/fuzz/input.h"

#include <assert.h>
#include <strings.h>

static void check_client(const struct client *client)
{
    assert(client->key_sha256 != NULL || client->users == CLIENT_USER_IN_JWT);
    assert((client->keys_path != NULL || client->keys_url != NULL) ==
           (client->users == CLIENT_USER_IN_JWT));
    for (size_t index = 0; index < client->plugin_count; index++)
        assert(name_is_valid(client->plugins[index].name));
    for (size_t index = 0; index < client->variable_count; index++)
        assert(strcasecmp(client->variables[index].header, "Authorization") != 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct client with_keys = {.keys_path = "fuzz.jwks", .audience = "audience"};
    int descriptor = input_file(data, size);
    struct arena arena = {0};
    struct problem problem = {0};
    struct gateway_settings settings;
    struct gateway_address address;
    struct client client;
    struct client_keys keys;

    if (gateway_read_settings(&arena, descriptor, &settings, &problem))
        assert(gateway_parse_address(settings.listen, &address) == NULL && settings.jails > 0);
    else
        input_check_refusal(&problem);
    if (client_read(&arena, descriptor, "fuzz", &client, &problem))
        check_client(&client);
    else
        input_check_refusal(&problem);
    if (!client_read_keys(&arena, descriptor, &with_keys, &keys, &problem))
        input_check_refusal(&problem);
    arena_free(&arena);
    return 0;
}
