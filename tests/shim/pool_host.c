/* pool-host PLUGIN JAILS MAX_IDLE_MS: a chat server with a pool, for test_warm_pool.py.
 *
 * For each line of stdin it prints one: for "ready" that number, and for "TOOL JSON" the answer of
 * a newly acquired session. A failure is "STATUS: message". */
#include "tests/shim/puppet.h"

#include <stdlib.h>
#include <string.h>

static void call_once(struct chatshim_pool *pool, char *line)
{
    const char *tool = strsep(&line, " ");
    struct chatshim_error error;
    struct chatshim *session = chatshim_pool_acquire(pool, &error);
    if (!session) {
        printf("%s: %s\n", chatshim_status_name(error.status), error.message);
        return;
    }
    char text[4096];
    enum chatshim_status status = puppet_call(session, tool, line, text);
    printf("%s: %s\n", chatshim_status_name(status), text);
    chatshim_close(session);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct chatshim_options options =
        CHATSHIM_OPTIONS(.profile = "disconnected", .plugin = argv[1]);
    struct chatshim_pool_options sizes =
        CHATSHIM_POOL_OPTIONS(.jails = (int)strtol(argv[2], NULL, 10),
                              .max_idle_ms = (int)strtol(argv[3], NULL, 10));
    struct chatshim_error error;
    struct chatshim_pool *pool = chatshim_pool_start(&options, &sizes, &error);
    if (!pool) {
        printf("%s: %s\n", chatshim_status_name(error.status), error.message);
        return 1;
    }
    for (char line[4096]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
        if (strcmp(line, "ready\n") == 0)
            printf("%d\n", chatshim_pool_ready(pool));
        else
            call_once(pool, line);
    }
    chatshim_pool_close(pool);
    return 0;
}
