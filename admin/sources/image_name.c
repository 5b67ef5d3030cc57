#include "admin/sources/image_name.h"

#include "lib/base/strings.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/utsname.h>

#define REGISTRY_TRANSPORT "docker://"
#define DIGEST_PREFIX "sha256:"

bool image_name_is_digest(const char *text)
{
    return string_starts_with(text, DIGEST_PREFIX) && strlen(text) == strlen(DIGEST_PREFIX) + 64 &&
           strspn(text + strlen(DIGEST_PREFIX), "0123456789abcdef") == 64;
}

static const char *read_transport(const char *reference, struct image_name *name)
{
    static const char *const local[] = {"oci:", "oci-archive:", "docker-archive:", "dir:"};

    for (size_t index = 0; index < COUNT(local); index++) {
        if (string_starts_with(reference, local[index])) {
            *name = (struct image_name){.transport = local[index], .is_local = true};
            return reference + strlen(local[index]);
        }
    }
    if (reference[0] == '/' || reference[0] == '.') {
        *name = (struct image_name){.transport = "oci:", .is_local = true};
        return reference;
    }
    *name = (struct image_name){.transport = REGISTRY_TRANSPORT};
    return reference +
           (string_starts_with(reference, REGISTRY_TRANSPORT) ? strlen(REGISTRY_TRANSPORT) : 0);
}

bool image_name_read(struct arena *arena, const char *reference, struct image_name *name,
                     struct problem *problem)
{
    char *place = arena_format(arena, "%s", read_transport(reference, name));
    char *digest = name->is_local ? strstr(place, "@sha") : strchr(place, '@');

    if (string_is_among(string_before(arena, reference, ":"),
                        STRINGS("docker-daemon", "containers-storage")))
        return problem_set(problem, "an engine's own images are out of the jail's reach; run "
                                    "'docker save -o FILE IMAGE' and add docker-archive:FILE");
    if (digest != NULL) {
        *digest++ = '\0';
        if (!image_name_is_digest(digest))
            return problem_set(problem, "'%s' is no digest; write sha256: and all 64 digits",
                               digest);
    }

    /* A registry's port has a colon too, before the last slash. */
    char *tag = strchr(name->is_local ? place : basename(place), ':');

    if (tag != NULL)
        *tag++ = '\0';
    name->place = place;
    name->tag = tag;
    name->digest = digest;
    return *place != '\0' || problem_set(problem, "'%s' names no image", reference);
}

const char *image_name_write(struct arena *arena, const struct image_name *name)
{
    return arena_format(arena, "%s%s%s%s%s%s", name->transport, name->place, name->tag ? ":" : "",
                        name->tag ? name->tag : "", name->digest ? "@" : "",
                        name->digest ? name->digest : "");
}

bool image_name_is_on_loopback(struct arena *arena, const struct image_name *name)
{
    const char *host = string_before(arena, name->place, ":/");
    struct in_addr address;

    /* Without a slash, the name is a repository of the default registry. */
    if (name->is_local || strchr(name->place, '/') == NULL)
        return false;
    return strcmp(host, "localhost") == 0 || (inet_pton(AF_INET, host, &address) == 1 &&
                                              ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

/* Maps the kernel's name for a processor to that of OCI, such as x86_64 to amd64. */
static const char *architecture_of(const char *processor)
{
    static const char *const names[][2] = {{"x86_64", "amd64"},
                                           {"aarch64", "arm64"},
                                           {"i686", "386"},
                                           {"armv7l", "arm"},
                                           {"loongarch64", "loong64"}};

    for (size_t index = 0; index < COUNT(names); index++)
        if (strcmp(processor, names[index][0]) == 0)
            return names[index][1];
    return processor;
}

const char *image_name_native_platform(struct arena *arena)
{
    struct utsname kernel = {0};

    uname(&kernel);
    return arena_format(arena, "linux/%s", architecture_of(kernel.machine));
}

bool image_name_is_native_platform(struct arena *arena, const char *platform)
{
    const char *rest = platform + (string_starts_with(platform, "linux/") ? strlen("linux/") : 0);
    const char *architecture = architecture_of(string_before(arena, rest, "/"));

    return strcmp(arena_format(arena, "linux/%s", architecture),
                  image_name_native_platform(arena)) == 0;
}
