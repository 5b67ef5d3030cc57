/* The part of a plan that [egress] and [credentials] change. */
#pragma once

#include "lib/plan/parts.h"

/* In the jail: the host's certificate authorities. It is a NODE_FILE, to which the builder adds the
 * launch's own. */
#define PLAN_BUNDLE "/etc/ssl/certs/ca-certificates.crt"

/* The same for Java. Not in that folder, every file of which Go and .NET would parse. */
#define PLAN_KEYSTORE "/etc/ssl/ca-certificates.jks"

enum {
    PLAN_MAX_PORTS = VALUES_MAX_ITEMS + 2
};

/* Runs after the variables and the system's nodes are planned, and before the grants. */
bool plan_egress(const struct planner *planner);

/* The part of plan_egress that is in trust_stores.c. */
bool plan_trust_stores(const struct planner *planner);

/* Python's certifi heeds no variable, so the bundle is laid over its file. Runs last. */
void plan_certifi(const struct planner *planner);

/* Where the host keeps its bundle of certificate authorities, or NULL. */
const char *plan_egress_host_bundle(void);

/* Lists the ports on which the proxy listens for clients that ignore proxy variables, and returns
 * their number. */
size_t plan_egress_ports(const struct egress *egress, uint16_t ports[PLAN_MAX_PORTS]);

/* The port of 127.0.0.1 that the proxy variables name. */
uint16_t plan_egress_proxy_port(const struct egress *egress);

/* The value of a plan's last variable of that name in any letter case. NULL if unset or empty. */
const char *plan_egress_value(const struct plan *plan, const char *name);

/* What the plugin would be given for this variable if it were no credential. */
const char *plan_egress_secret(struct arena *arena, const struct plan_input *input,
                               const char *name);
