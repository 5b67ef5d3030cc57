/* pool-driver TOOL ARGUMENTS PROFILE PLUGIN: like driver.c, for a warm pool. It takes each line of
 * stdin as "cycle 1", and prints the nanoseconds from asking for a jail to a tool's result. */
#include "chatserver-shim/chatshim.h"
#include "tests/bench/clock.h"

#include <err.h>
#include <unistd.h>

enum {
    JAILS = 2,
    MOST_WAITS = 60000,
};

/* So that the next start neither is timed nor disturbs another contender's turn. */
static void wait_until_full(struct chatshim_pool *pool)
{
    for (int waits = 0; chatshim_pool_ready(pool) < JAILS; waits++) {
        if (waits == MOST_WAITS)
            errx(1, "the pool does not fill");
        usleep(1000);
    }
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: pool-driver TOOL ARGUMENTS PROFILE PLUGIN");
    struct chatshim_options options = CHATSHIM_OPTIONS(.profile = argv[3], .plugin = argv[4]);
    struct chatshim_pool_options sizes = CHATSHIM_POOL_OPTIONS(.jails = JAILS);
    struct chatshim_error error;
    struct chatshim_pool *pool = chatshim_pool_start(&options, &sizes, &error);
    if (!pool)
        errx(1, "%s", error.message);
    json_t *arguments = json_loads(argv[2], 0, NULL);
    wait_until_full(pool);

    for (char line[100]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
        long before = nanoseconds();
        struct chatshim *session = chatshim_pool_acquire(pool, &error);
        json_t *result = session ? chatshim_call_tool(session, argv[1], arguments, &error) : NULL;
        long elapsed = nanoseconds() - before;
        if (!result || json_is_true(json_object_get(result, "isError")))
            errx(1, "%s", result ? "the tool failed" : error.message);
        json_decref(result);
        chatshim_close(session);
        wait_until_full(pool);
        printf("%ld\n", elapsed);
    }
    json_decref(arguments);
    chatshim_pool_close(pool);
    return 0;
}
