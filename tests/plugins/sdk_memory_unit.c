/* Fails each of jansson's allocations in turn, while the sanitizers watch. */
#include "tests/plugins/showcase.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#define REQUEST(method, params)                                                                 \
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\",\"params\":{" params "\"_meta\":{" \
    "\"io.modelcontextprotocol/protocolVersion\":\"2026-07-28\","                               \
    "\"io.modelcontextprotocol/clientCapabilities\":{}}}}\n"

static long allocations_left = -1;

/* Memory stays exhausted, as it does at a real limit. */
static void *allocate(size_t size)
{
    if (allocations_left == 0)
        return NULL;
    allocations_left -= allocations_left > 0;
    return malloc(size);
}

/* The reply, or NULL if the server reported its failure instead. */
static json_t *serve(const char *request, long allowance)
{
    int input = memfd_create("input", 0);
    int output = memfd_create("output", 0);
    assert_int_equal(pwrite(input, request, strlen(request), 0), strlen(request));
    allocations_left = allowance;
    bool is_served = mcp_serve_on(&showcase, input, output);
    allocations_left = -1;
    lseek(output, 0, SEEK_SET);
    json_t *reply = json_loadfd(output, 0, NULL);
    assert_true(is_served == (reply != NULL));
    close(input);
    close(output);
    return reply;
}

static void a_lack_of_memory_is_reported_and_never_gives_a_wrong_result(void **state)
{
    static const char *const requests[] = {
        REQUEST("server/discover", ""),
        REQUEST("tools/list", ""),
        REQUEST("tools/call", "\"name\":\"describe\",\"arguments\":{\"count\":3},"),
        REQUEST("tools/call", "\"name\":\"fail\","),
        REQUEST("tools/call", "\"name\":\"garble\","),
        REQUEST("resources/read", "\"uri\":\"show://notes/a/b.txt\","),
        REQUEST("prompts/get", "\"name\":\"review\",\"arguments\":{\"code\":\"x\"},"),
    };
    (void)state;
    for (size_t i = 0; i < sizeof requests / sizeof requests[0]; i++) {
        json_t *expected = serve(requests[i], -1);
        assert_non_null(json_object_get(expected, "result"));
        json_t *reply = NULL;
        long allowance = 0;
        while (!json_object_get(reply, "result")) {
            json_decref(reply);
            reply = serve(requests[i], allowance++);
        }
        assert_true(allowance > 1);
        assert_true(json_equal(reply, expected));
        json_decref(reply);
        json_decref(expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lack_of_memory_is_reported_and_never_gives_a_wrong_result),
    };
    json_set_alloc_funcs(allocate, free);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
