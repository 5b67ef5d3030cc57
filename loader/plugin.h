/* The last step. `loader` links library.c for it, and `loader-static` links command.c. */
#pragma once

#include "wire/orders.h"

#include <stdnoreturn.h>

/* The last checks, while the status channel is still open and none of the plugin's code has run. */
void plugin_check(const struct orders *orders);

noreturn void plugin_run(const struct orders *orders);

/* Tells the caller why the plugin could not be loaded or executed, and exits. */
noreturn void plugin_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
