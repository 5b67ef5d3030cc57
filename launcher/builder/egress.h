/* Starts the proxy of a plugin that has [egress]. */
#pragma once

#include "launcher/builder/launch.h"

/* Runs in the builder's own user and mount namespaces, before the plugin's jail is staged. On
 * return, this process is in a network namespace whose only way out is the proxy. */
void egress_start(struct launch *launch);
