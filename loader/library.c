#include "lib/wire/status.h"
#include "loader/loader.h"

#include <dlfcn.h>
#include <sha2.h>
#include <stdlib.h>
#include <string.h>

/* The path leads through a read-only mount of root's file, so dlopen opens this very file. */
void plugin_check(const struct loader_config *config)
{
    char digest[SHA256_DIGEST_STRING_LENGTH];
    struct problem problem;

    if (config->sha256[0] == '\0')
        return;
    if (SHA256File(JAIL_LIBRARY, digest) == NULL)
        status_die("cannot read the library of '%s' to check its sha256: %m", config->name);
    if (strcmp(digest, config->sha256) == 0)
        return;
    problem_set(&problem,
                "the library of '%s' has the sha256 %s, not the one that its manifest "
                "pins; restore the file, or pin the new one",
                config->name, digest);
    problem.exit_code = EXIT_CANNOT_LOAD;
    status_fail(&problem);
}

static noreturn void explain_failure(const struct loader_config *config, const char *error)
{
    const char *name = config->name;

    if (strstr(error, "undefined symbol") != NULL)
        plugin_fail(config,
                    "the plugin '%s' needs a symbol that no library gives (%s); link it with that "
                    "library",
                    name, error);
    if (strncmp(error, JAIL_LIBRARY ":", strlen(JAIL_LIBRARY ":")) == 0)
        plugin_fail(config,
                    "the plugin '%s' is not a shared library for this machine (%s); build it with "
                    "-shared -fPIC",
                    name, error);
    plugin_fail(config,
                "the plugin '%s' needs a library that is missing (%s); install it under /usr, or "
                "link it statically",
                name, error);
}

void plugin_run(const struct loader_config *config)
{
    void *library = dlopen(JAIL_LIBRARY, RTLD_NOW | RTLD_GLOBAL);

    if (library == NULL)
        explain_failure(config, dlerror());

    void (*mcp_main)(void) = (void (*)(void))dlsym(library, "mcp_main");

    if (mcp_main == NULL)
        plugin_fail(config,
                    "the plugin '%s' lacks the symbol mcp_main; export 'void mcp_main(void)' with "
                    "C linkage",
                    config->name);
    init_report_entry();
    mcp_main();
    exit(EXIT_SUCCESS);
}
