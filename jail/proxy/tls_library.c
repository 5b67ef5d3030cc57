#include "jail/proxy/tls.h"

#include "lib/base/escape.h"
#include "lib/base/problem.h"
#include "lib/policy/egress.h"

#include <dlfcn.h>
#include <unistd.h>

const struct tls_library *tls_library(void)
{
    static const struct tls_library *library;
    struct problem problem;
    if (library)
        return library;
    void *handle = dlopen(EGRESS_TLS_LIBRARY, RTLD_NOW);
    library = handle ? dlsym(handle, "tls_functions") : NULL;
    if (library)
        return library;
    problem_set(&problem, "the proxy cannot load its TLS: %s; install MCP Switchboard again",
                dlerror());
    escape_write_line(STDERR_FILENO, "launcher: ", problem.text);
    _exit(EXIT_REFUSED);
}
