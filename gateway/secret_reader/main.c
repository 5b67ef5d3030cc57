/* gateway-secret-reader tells the monitor whether a plugin's secrets have changed. An agent such as
 * Vault's may rewrite the file in place or behind a link, which only root can see.
 *
 * So this process keeps UID 0, but gives up every capability and can only read files. It takes two
 * names, and answers with a hash of the values. The hash's key is random and never leaves this
 * process, so the answer is of no use for guessing a secret. */
#include "gateway/journal.h"
#include "gateway/secret_reader/request.h"
#include "lib/os/confine.h"
#include "lib/policy/catalog_open.h"
#include "lib/policy/site_proxy.h"
#include "lib/policy/variables.h"

#include <linux/capability.h>
#include <sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint8_t key[SHA256_DIGEST_LENGTH];

/* The digest is cut short, so it cannot be extended either. */
static uint64_t keyed_hash(const char *owner, const char *text)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    uint64_t hash;
    SHA2_CTX context;

    SHA256Init(&context);
    SHA256Update(&context, key, sizeof key);
    SHA256Update(&context, (const uint8_t *)owner, strlen(owner) + 1);
    SHA256Update(&context, (const uint8_t *)text, strlen(text) + 1);
    SHA256Final(digest, &context);
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

/* Neither the order of the lines nor their quoting counts. A faulty file differs from all others,
 * since no launch accepts it. */
static uint64_t hash_secrets(struct arena *arena, const char *plugin)
{
    struct problem ignored;
    struct list secrets = {0};
    uint64_t sum = 0;
    int file;

    if (!catalog_open_secrets(arena, plugin, &file, &ignored) ||
        (file >= 0 && !variables_read_secrets(arena, file, "", &secrets, &ignored)))
        list_append(arena, &secrets, "faulty");
    for (size_t i = 0; i < secrets.count; i++)
        sum += keyed_hash(plugin, secrets.items[i]);
    if (file >= 0)
        close(file);
    return sum;
}

static uint64_t hash_proxy_login(struct arena *arena, const char *profile)
{
    struct problem ignored;
    const char *login = NULL;
    int file;

    if (!catalog_open_proxy_login(arena, profile, &file, &ignored) ||
        (file >= 0 && !site_proxy_read_login(arena, file, "", &login, &ignored)))
        login = "faulty";
    if (file >= 0)
        close(file);
    return keyed_hash(profile, login != NULL ? login : "");
}

static void confine_self(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    struct problem problem;

    if (syscall(SYS_capset, &header, none) != 0)
        journal_die("the reader of secrets cannot give up its capabilities: %m");
    if (!confine(CONFINE_READER, &problem))
        journal_die("%s", problem.text);
}

int main(void)
{
    struct secret_reader_request request;

    arc4random_buf(key, sizeof key);
    confine_self();
    while (recv(STDIN_FILENO, &request, sizeof request, 0) == sizeof request) {
        struct arena arena = {0};
        uint64_t version = 0;

        request.plugin[NAME_SIZE - 1] = request.profile[NAME_SIZE - 1] = '\0';
        if (name_is_valid(request.plugin))
            version += hash_secrets(&arena, request.plugin);
        if (name_is_valid(request.profile))
            version += hash_proxy_login(&arena, request.profile);
        arena_free(&arena);
        send(STDIN_FILENO, &version, sizeof version, MSG_NOSIGNAL);
    }
    return EXIT_SUCCESS;
}
