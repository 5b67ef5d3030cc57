/* The part of lib/policy/client.h that needs libmd. */
#include "lib/policy/client.h"

#include <sha2.h>
#include <stdio.h>
#include <string.h>

void client_hash_key(const char *key, char digest[CLIENT_DIGEST_SIZE])
{
    SHA256Data((const uint8_t *)key, strlen(key), digest);
}

void client_instance(const char *client, unsigned generation, const char *user,
                     char instance[CLIENT_DIGEST_SIZE])
{
    char suffix[sizeof ".4294967295"] = "";
    SHA2_CTX context;

    /* No client's name holds a dot. */
    if (generation > 1)
        snprintf(suffix, sizeof suffix, ".%u", generation);
    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)client, strlen(client));
    SHA256Update(&context, (const uint8_t *)suffix, strlen(suffix) + 1);
    SHA256Update(&context, (const uint8_t *)user, strlen(user));
    SHA256End(&context, instance);
}
