#include "lib/policy/manifest.h"
#include "lib/policy/name.h"
#include "tests/fuzz/input.h"

#include <assert.h>
#include <string.h>

static void check_path(struct arena *arena, const char *path)
{
    assert(path[0] == '/');
    const char *closed = path[1] ? arena_format(arena, "%s/", path) : path;
    assert(!strstr(closed, "/../") && !strstr(closed, "/./") && !strstr(closed, "//"));
}

static void check_manifest(struct arena *arena, const struct manifest *manifest)
{
    for (size_t index = 0; index < manifest->profiles.count; index++)
        assert(name_is_valid(manifest->profiles.items[index]));
    for (size_t index = 0; index < manifest->grant_count; index++) {
        check_path(arena, manifest->grants[index].host);
        check_path(arena, manifest->grants[index].inside);
    }
    for (size_t index = 0; index < manifest->env.count; index++)
        assert(strchr(manifest->env.items[index], '=') > manifest->env.items[index]);
    if (manifest->sha256)
        assert(strlen(manifest->sha256) == 64 &&
               strspn(manifest->sha256, "0123456789abcdef") == 64);
    assert(manifest->egress.enabled || manifest->egress.credential_count == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct problem problem = {0};
    struct manifest manifest;
    struct limits limits = limits_default;
    if (manifest_read(&arena, input_file(data, size), "fuzz.ini", "fuzz", &manifest, &problem) &&
        limits_read(&manifest.ini, &limits, &problem))
        check_manifest(&arena, &manifest);
    else
        input_check_refusal(&problem);
    arena_free(&arena);
    return 0;
}
