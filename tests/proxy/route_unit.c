#include "jail/proxy/route.h"
#include "tests/base/unit.h"

#define HOST(name) " HTTP/1.1\r\nHost: " name "\r\n\r\n"

static const struct route tunnel = {{.host = "a.example", .port = HTTPS_PORT}, .is_secure = true};

/* `expected` is the URL that was found, the host that was forged, or empty. */
static void expect(const char *head, const struct route *fixed, enum route_result result,
                   const char *expected)
{
    struct http_message request = {0};
    struct route route;
    struct destination other;
    struct buffer found = {0};
    char host[DESTINATION_TEXT_SIZE];

    http_message_begin(&request, HTTP_REQUEST);
    http_message_parse(&request, head, strlen(head));
    assert_in_range(request.stage, HTTP_MESSAGE_IN_BODY, HTTP_MESSAGE_COMPLETE);
    assert_int_equal(route_find(&request, fixed, &route, &other), result);
    buffer_add_string(&found, result == ROUTE_FORGED ? destination_format(&other, 0, host) : "");
    if (result == ROUTE_FOUND)
        buffer_add_format(&found, "%s://%s%s", route.is_secure ? "https" : "http",
                          destination_format(&route.destination, 0, host), route.path);
    assert_string_equal(found.bytes, expected);
    buffer_free(&found);
    http_message_free(&request);
}

static void on_the_proxys_port_the_target_names_the_server(void **state)
{
    (void)state;
    expect("GET http://A.example/x?y" HOST("a.example"), NULL, ROUTE_FOUND,
           "http://a.example:80/x?y");
    expect("GET HTTPS://a.example:8?y" HOST("a.example"), NULL, ROUTE_FOUND,
           "https://a.example:8?y");
    expect("GET /x" HOST("a.example"), NULL, ROUTE_MALFORMED, "");
    expect("GET ftp://a.example/" HOST("a.example"), NULL, ROUTE_MALFORMED, "");
    expect("GET http://b.example@a.example/" HOST("a.example"), NULL, ROUTE_MALFORMED, "");
}

static void connect_needs_a_port_and_cannot_nest(void **state)
{
    (void)state;
    expect("CONNECT a.example:443" HOST("a.example"), NULL, ROUTE_FOUND, "http://a.example:443");
    expect("CONNECT a.example" HOST("a.example"), NULL, ROUTE_MALFORMED, "");
    expect("CONNECT a.example:443" HOST("a.example"), &tunnel, ROUTE_MALFORMED, "");
}

static void a_request_cannot_leave_its_tunnel(void **state)
{
    (void)state;
    expect("GET /x" HOST("a.example"), &tunnel, ROUTE_FOUND, "https://a.example:443/x");
    expect("GET https://a.example/" HOST("a.example"), &tunnel, ROUTE_FOUND,
           "https://a.example:443/");
    expect("GET /x" HOST("b.example"), &tunnel, ROUTE_FORGED, "b.example:443");
    expect("GET /x" HOST("a.example:8"), &tunnel, ROUTE_FORGED, "a.example:8");
    expect("GET https://b.example/" HOST("a.example"), &tunnel, ROUTE_FORGED, "b.example:443");
    expect("GET http://a.example:443/" HOST("a.example"), &tunnel, ROUTE_MALFORMED, "");
}

static void there_is_one_host_header_unless_the_client_is_old(void **state)
{
    (void)state;
    expect("GET / HTTP/1.0\r\n\r\n", &tunnel, ROUTE_FOUND, "https://a.example:443/");
    expect("GET / HTTP/1.1\r\n\r\n", &tunnel, ROUTE_MALFORMED, "");
    expect("GET /" HOST("a.example\r\nhost: a.example"), &tunnel, ROUTE_MALFORMED, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_the_proxys_port_the_target_names_the_server),
        cmocka_unit_test(connect_needs_a_port_and_cannot_nest),
        cmocka_unit_test(a_request_cannot_leave_its_tunnel),
        cmocka_unit_test(there_is_one_host_header_unless_the_client_is_old),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
