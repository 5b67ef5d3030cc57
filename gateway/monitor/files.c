/* Opens policy files for the server, each by its name and only if root alone can have written it.
 */
#include "gateway/monitor/monitor.h"
#include "lib/base/strings.h"
#include "lib/policy/catalog.h"
#include "lib/policy/client.h"
#include "lib/policy/gateway.h"
#include "lib/policy/trust.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int open_client_names(struct arena *arena, struct problem *problem)
{
    struct list names;

    if (!client_names(arena, &names, problem))
        return -1;

    int descriptor = memfd_create("clients", MFD_CLOEXEC);

    if (descriptor >= 0 && dprintf(descriptor, "%s\n", strings_join(arena, &names, "\n")) > 0)
        return descriptor;
    problem_set(problem, "cannot list the clients: %m");
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

static int open_keys(struct arena *arena, const char *name, struct problem *problem)
{
    struct client client;

    if (!client_load(arena, name, &client, problem))
        return -1;
    if (client.keys_path == NULL) {
        problem_set(problem, "%s names no file of keys", client.ini.path);
        return -1;
    }

    int descriptor = trust_open(client.keys_path, problem);

    if (descriptor < 0 && problem->error_number == EACCES)
        problem_set(problem, GATEWAY_CANNOT_READ, client.keys_path);
    return descriptor;
}

/* An administrator may have closed a manifest to all but root. */
static bool open_manifest(struct arena *arena, const char *plugin, int *descriptor,
                          struct problem *problem)
{
    if (catalog_open_manifest(arena, plugin, descriptor, problem))
        return true;
    if (problem->error_number == EACCES)
        problem_set(problem, GATEWAY_CANNOT_READ, catalog_manifest_path(arena, plugin));
    return false;
}

static bool open_file(struct arena *arena, const struct errand *errand, int *descriptor,
                      struct problem *problem)
{
    bool names_client = name_is_valid(errand->client);
    bool names_plugin = name_is_valid(errand->plugin);

    if (errand->kind == ERRAND_OPEN_SETTINGS)
        return gateway_open_settings(descriptor, problem);
    if (errand->kind == ERRAND_OPEN_MANIFEST && names_plugin)
        return open_manifest(arena, errand->plugin, descriptor, problem);
    if (errand->kind == ERRAND_OPEN_PINS && names_plugin)
        return tool_rules_open_pins(arena, errand->plugin, descriptor, problem);
    if (errand->kind == ERRAND_OPEN_CLIENT_NAMES)
        *descriptor = open_client_names(arena, problem);
    else if (errand->kind == ERRAND_OPEN_CLIENT && names_client)
        *descriptor = trust_open(client_path(arena, errand->client), problem);
    else if (errand->kind == ERRAND_OPEN_KEYS && names_client)
        *descriptor = open_keys(arena, errand->client, problem);
    else
        problem_set(problem, "the monitor opens no such file");
    return *descriptor >= 0;
}

bool files_open(const struct errand *errand, int *descriptor, struct problem *problem)
{
    struct arena arena = {0};

    *descriptor = -1;
    errno = 0;

    bool is_done = open_file(&arena, errand, descriptor, problem);

    arena_free(&arena);
    return is_done;
}
