#include "loader/loader.h"
#include "wire/status.h"

#include <dlfcn.h>
#include <sha2.h>
#include <stdlib.h>
#include <string.h>

/* The path leads through a read-only mount of root's file, so dlopen opens this very file. */
void plugin_check(const struct orders *orders)
{
    char digest[SHA256_DIGEST_STRING_LENGTH];
    struct problem problem;

    if (orders->sha256[0] == '\0')
        return;
    if (SHA256File(JAIL_LIBRARY, digest) == NULL)
        status_die("cannot read the library of '%s' to check its sha256: %m", orders->name);
    if (strcmp(digest, orders->sha256) == 0)
        return;
    problem_set(&problem,
                "the library of '%s' has the sha256 %s, not the one that its manifest "
                "pins; restore the file, or pin the new one",
                orders->name, digest);
    problem.exit_code = EXIT_CANNOT_LOAD;
    status_fail(&problem);
}

static noreturn void explain_failure(const struct orders *orders, const char *error)
{
    const char *name = orders->name;

    if (strstr(error, "undefined symbol") != NULL)
        plugin_fail(orders,
                    "the plugin '%s' needs a symbol that no library gives (%s); link it with that "
                    "library",
                    name, error);
    if (strncmp(error, JAIL_LIBRARY ":", strlen(JAIL_LIBRARY ":")) == 0)
        plugin_fail(orders,
                    "the plugin '%s' is not a shared library for this machine (%s); build it with "
                    "-shared -fPIC",
                    name, error);
    plugin_fail(orders,
                "the plugin '%s' needs a library that is missing (%s); install it under /usr, or "
                "link it statically",
                name, error);
}

void plugin_run(const struct orders *orders)
{
    void *library = dlopen(JAIL_LIBRARY, RTLD_NOW | RTLD_GLOBAL);

    if (library == NULL)
        explain_failure(orders, dlerror());

    void (*mcp_main)(void) = (void (*)(void))dlsym(library, "mcp_main");

    if (mcp_main == NULL)
        plugin_fail(orders,
                    "the plugin '%s' lacks the symbol mcp_main; export 'void mcp_main(void)' with "
                    "C linkage",
                    orders->name);
    init_report_entry();
    mcp_main();
    exit(EXIT_SUCCESS);
}
