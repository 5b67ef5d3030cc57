/* The only way out of a jail whose manifest has [egress]. It runs as the profile's user in a jail
 * of its own on the host's network, and listens on sockets of the plugin's empty network. */
#include "jail/proxy/proxy.h"

#include "jail/proxy/fiber.h"
#include "lib/base/escape.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool prepare(struct proxy *proxy, struct problem *problem)
{
    /* A crash must not hand the secrets to the host's collector of core dumps. */
    if (prctl(PR_SET_DUMPABLE, 0) != 0)
        return problem_set(problem, "it cannot protect its memory: %m");
    if (!proxy_configure(proxy, SETUP_DESCRIPTOR, problem) || !record_seal(problem))
        return false;
    return proxy_listen(proxy) ||
           problem_set(problem, "it is out of memory; free some on the host");
}

int main(void)
{
    static struct proxy proxy;
    struct problem problem;

    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    if (!prepare(&proxy, &problem)) {
        if (!setup_send(SETUP_DESCRIPTOR, SETUP_FAILED, problem.text, -1))
            escape_write_line(STDERR_FILENO, "proxy: ", problem.text);
        return EXIT_REFUSED;
    }
    if (!setup_send(SETUP_DESCRIPTOR, SETUP_READY, "", -1))
        return EXIT_REFUSED;
    close(SETUP_DESCRIPTOR);

    if (!fiber_run())
        notifier_tell(&proxy.notifier, "the proxy has failed (%m); start the plugin again");
    return EXIT_REFUSED;
}
