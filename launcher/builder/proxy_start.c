/* The proxy is a child of this process, which is the first of the launch's pid namespace: when the
 * plugin's jail ends, so does the proxy. The child stays on the host's network, while this process
 * moves to an empty one, opens the proxy's listeners there and hands them over. */
#include "launcher/builder/builder.h"

#include "launcher/builder/builder.h"
#include "plan/egress.h"
#include "wire/proxy_setup.h"
#include "wire/status.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct proxy_child {
    int setup;
    int status; /* what its builder, bwrap and loader report */
};

static noreturn void become_proxy(struct launch *launch, int setup, int status)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct plan plan;
    struct problem problem;

    /* In a session of its own, it still serves while the plugin handles SIGTERM. */
    if (dup2(status, STDERR_FILENO) < 0 || null < 0 || setsid() < 0 || unshare(CLONE_NEWNS) != 0)
        status_die("cannot make its namespaces: %m");
    if (!plan_make_proxy(&launch->arena, &launch->input, &launch->plan, &plan, &problem))
        status_fail(&problem);

    const struct jail jail = {
        .name = "mcp-proxy",
        .plan = &plan,
        .descriptors = {null, null,
                        launch->handoff.slots[SLOT_CALLER_STDERR], [SETUP_DESCRIPTOR] = setup},
        .descriptor_count = SETUP_DESCRIPTOR + 1,
        .keeps_network = plan.shares_network,
    };

    bwrap_enter(&jail);
}

static struct proxy_child fork_proxy(struct launch *launch)
{
    int setup[2];
    int status[2];
    pid_t child = -1;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, setup) != 0 ||
        pipe2(status, O_CLOEXEC) != 0 || (child = fork()) < 0)
        status_die("cannot start the proxy: %m; check the host's limits on processes and files");
    if (child == 0)
        become_proxy(launch, setup[1], status[1]);
    close(setup[1]);
    close(status[1]);
    return (struct proxy_child){setup[0], status[0]};
}

/* Finds the cause among the child's status lines: a failure, or anything that bwrap said. */
static noreturn void explain_failure(const struct proxy_child *child)
{
    const char *cause = "it ended at once";
    char line[sizeof(struct problem)];

    shutdown(child->setup, SHUT_RDWR);

    FILE *lines = fdopen(child->status, "r");

    while (lines != NULL && fgets(line, sizeof line, lines) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        if (line[0] != STATUS_MARK || line[1] == STATUS_FAILURE) {
            cause = line[0] == STATUS_MARK ? strchrnul(line, ' ') : line;
            break;
        }
    }
    status_die("the proxy did not start: %s; run 'switchboard doctor'", cause + (*cause == ' '));
}

/* Closes the descriptor. If the proxy has gone, the wait for its answer will say why. */
static void hand_over(const struct proxy_child *child, enum setup_kind kind, const char *text,
                      int descriptor)
{
    if (!setup_send(child->setup, kind, text, descriptor) && errno != EPIPE && errno != ECONNRESET)
        status_die("cannot give the proxy its settings: %m");
    if (descriptor >= 0)
        close(descriptor);
}

static void hand_over_policy(struct launch *launch, const struct proxy_child *child)
{
    const int *slots = launch->handoff.slots;
    const char *bundle = plan_egress_host_bundle();

    send(child->setup, &launch->handoff.subject, sizeof launch->handoff.subject, MSG_NOSIGNAL);
    hand_over(child, SETUP_PROFILE, launch->profile.ini.path, slots[SLOT_PROFILE]);
    hand_over(child, SETUP_MANIFEST, launch->manifest.ini.path, slots[SLOT_MANIFEST]);
    hand_over(child, SETUP_DENIED, "", slots[SLOT_DENIED]);
    if (!launch->handoff.skips_audit)
        hand_over(child, SETUP_AUDIT, "", audit_connect());
    if (bundle != NULL)
        hand_over(child, SETUP_BUNDLE, bundle, open(bundle, O_RDONLY | O_CLOEXEC));
}

static void hand_over_credential(struct launch *launch, const struct proxy_child *child,
                                 const char *name)
{
    struct arena *arena = &launch->arena;
    const char *secret = plan_egress_secret(arena, &launch->input, name);
    const char *placeholder = plan_egress_value(&launch->plan, name);

    if (secret == NULL) {
        status_send(STATUS_WARNING, 0,
                    arena_format(arena,
                                 "%s runs without its credential %s; set it with 'switchboard "
                                 "secret set %s %s', or pass it through 'pass_env'",
                                 launch->manifest.name, name, launch->manifest.name, name));
        return;
    }
    hand_over(child, SETUP_SECRET, arena_format(arena, "%s=%s", name, secret), -1);
    hand_over(child, SETUP_PLACEHOLDER, arena_format(arena, "%s=%s", name, placeholder), -1);
}

static void hand_over_listeners(const struct egress *egress, const struct proxy_child *child)
{
    uint16_t ports[PLAN_MAX_PORTS];
    size_t count = plan_egress_ports(egress, ports);
    int resets = loopback_watch_resets();

    if (resets >= 0)
        hand_over(child, SETUP_RESETS, "", resets);
    hand_over(child, SETUP_RESOLVER, "", loopback_open_resolver());
    hand_over(child, SETUP_PROXY_LISTENER, "", loopback_listen(plan_egress_proxy_port(egress)));
    for (size_t i = 0; i < count; i++)
        hand_over(child, SETUP_PORT_LISTENER, "", loopback_listen_everywhere(ports[i]));
}

/* Returns the certificate of the proxy's authority. */
static const char *await_proxy(struct arena *arena, const struct proxy_child *child)
{
    struct setup_record answer;

    hand_over(child, SETUP_END, "", -1);
    if (!setup_receive(arena, child->setup, &answer))
        explain_failure(child);
    if (answer.kind != SETUP_READY)
        status_die("the proxy did not start: %s", answer.text);
    close(child->setup);
    close(child->status);
    return answer.text;
}

void proxy_start(struct launch *launch)
{
    const struct egress *egress = &launch->manifest.egress;
    const struct proxy_child child = fork_proxy(launch);

    loopback_enter(&egress->hosts);
    hand_over_policy(launch, &child);
    for (size_t i = 0; i < egress->credential_count; i++)
        hand_over_credential(launch, &child, egress->credentials[i].variable);
    hand_over_listeners(egress, &child);

    const char *certificate = await_proxy(&launch->arena, &child);
    struct node *bundle = plan_find_node(&launch->plan, PLAN_BUNDLE);

    if (bundle != NULL)
        bundle->source = arena_format(&launch->arena, "%s\n%s", bundle->source, certificate);
}
