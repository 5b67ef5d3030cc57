/* The message layer: the shape check, the rule for a server's output, pages, keys and methods. */
#include "lib/base/problem.h"
#include "lib/mcp/keys.h"
#include "lib/mcp/pages.h"
#include "lib/mcp/server_output.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* The texts here have ' for ", and V for the member "jsonrpc". The caller frees the result. */
static char *expand(const char *text)
{
    struct buffer json = {0};
    for (const char *at = text; *at; at++)
        if (*at == 'V')
            buffer_add_string(&json, "\"jsonrpc\":\"2.0\"");
        else
            buffer_add(&json, *at == '\'' ? "\"" : at, 1);
    char *copy = strdup(json.bytes ? json.bytes : "");
    buffer_free(&json);
    return copy;
}

static json_t *parse(const char *text)
{
    char *json = expand(text);
    json_t *value = rpc_parse(json, strlen(json), RPC_KEEP_NUMBERS, NULL);
    assert_non_null(value);
    free(json);
    return value;
}

static void expect_json(const json_t *actual, const char *text)
{
    json_t *expected = parse(text);
    if (!json_equal(actual, expected))
        fail_msg("%s is not %s", json_dumps(actual, JSON_ENCODE_ANY), text);
    json_decref(expected);
}

static struct rpc_message read_message(const char *text, size_t max_size)
{
    char *json = expand(text);
    struct rpc_message message;
    bool is_good = rpc_message_read(&(struct rpc_line){.text = json, .length = strlen(json)},
                                    &(struct rpc_read_options){.max_size = max_size}, &message);
    assert_true(is_good == (message.fault == RPC_FAULT_NONE));
    free(json);
    return message;
}

TEST(each_fault_is_named_and_answered_only_where_json_rpc_wants_it)
{
    static const struct {
        const char *text;
        int64_t id;
        enum rpc_fault fault;
        bool wants_error;
    } rows[] = {
        {"hello", 0, RPC_FAULT_NOT_JSON, true},
        {"{V,'id':7,'method':'ping','params':{'a':NaN}}", 7, RPC_FAULT_NOT_JSON, true},
        {"{'method':'ping','params':{'id':3,'a':'\xff'},V,'id':7}", 7, RPC_FAULT_NOT_JSON, true},
        {"{V,'id':7,'result':{'a':NaN}}", 7, RPC_FAULT_NOT_JSON, false},
        {"{V,'id':7,'method':'a','params':{'b':{'c':1,'c':2}}}", 7, RPC_FAULT_REPEATED_KEY, true},
        {"{V,'id':7,'method':'a','METHOD':'b'}", 7, RPC_FAULT_LOOKALIKE_KEY, true},
        {"{V,'id':7,'method':'a','params':{'argument\\u017f':{}}}", 7, RPC_FAULT_LOOKALIKE_KEY,
         true},
        {"{V,'method':'a','params':{'Name':'b'}}", 0, RPC_FAULT_LOOKALIKE_KEY, false},
        {"[{V,'id':7,'method':'ping'}]", 0, RPC_FAULT_BATCH, true},
        {"{'id':7,'method':'ping'}", 7, RPC_FAULT_SHAPE, true},
        {"{V,'id':null,'method':'ping'}", 0, RPC_FAULT_SHAPE, true},
        {"{V,'method':5}", 0, RPC_FAULT_SHAPE, true},
        {"{V,'id':7,'method':'ping','result':{}}", 7, RPC_FAULT_SHAPE, true},
        {"{V,'id':7,'method':'ping','params':[]}", 7, RPC_FAULT_SHAPE, true},
        {"{V,'id':7,'method':'ping','params':{'_meta':1}}", 7, RPC_FAULT_SHAPE, true},
        {"{V,'id':7,'result':{},'error':{}}", 7, RPC_FAULT_SHAPE, false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct rpc_message message = read_message(rows[i].text, 0);
        if (message.fault != rows[i].fault || rpc_request_number(message.id) != rows[i].id ||
            rpc_message_wants_error(&message) != rows[i].wants_error || !*message.cause)
            fail_msg("%s gave fault %d: %s", rows[i].text, message.fault, message.cause);
        rpc_message_free(&message);
    }
}

TEST(null_members_that_mean_absent_are_removed)
{
    static const char *const rows[][2] = {
        {"{V,'id':7,'method':null,'params':null,'result':{'_meta':null},'error':null}",
         "{V,'id':7,'result':{}}"},
        {"{V,'id':7,'result':null,'error':{'code':1}}", "{V,'id':7,'error':{'code':1}}"},
        {"{V,'id':null,'method':'notifications/message','result':null}",
         "{V,'method':'notifications/message'}"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct rpc_message message = read_message(rows[i][0], 0);
        assert_int_equal(message.fault, RPC_FAULT_NONE);
        expect_json(message.tree, rows[i][1]);
        rpc_message_free(&message);
    }
}

static enum rpc_fault fault_of(const char *text, size_t max_size)
{
    struct rpc_message message = read_message(text, max_size);
    enum rpc_fault fault = message.fault;
    rpc_message_free(&message);
    return fault;
}

TEST(each_limit_admits_its_own_value_and_refuses_one_more)
{
    char text[RPC_MAX_ID + 100];
    for (int extra = 0; extra < 2; extra++) {
        enum rpc_fault too_large = extra ? RPC_FAULT_TOO_LARGE : RPC_FAULT_NONE;
        snprintf(text, sizeof text, "%-*s", 200 + extra, "{'jsonrpc':'2.0','method':'a'}");
        assert_int_equal(fault_of(text, 200), too_large);
        assert_int_equal(
            fault_of("{V,'id':7,'method':'a'}", (size_t)(4 * RPC_BYTES_PER_VALUE - extra)),
            too_large);
        snprintf(text, sizeof text, "{V,'id':'%0*d','method':'a'}", RPC_MAX_ID + extra, 0);
        assert_int_equal(fault_of(text, 0), extra ? RPC_FAULT_SHAPE : RPC_FAULT_NONE);
    }
}

/* What the handler was given for one line, or for the last item of a batch. */
struct verdict {
    enum rpc_output_kind kind;
    int64_t id;
    int calls;
    json_t *tree;
};

static void keep_verdict(enum rpc_output_kind kind, struct rpc_message *message, void *context)
{
    struct verdict *verdict = context;
    assert_true((kind == RPC_OUTPUT_MESSAGE) == (*message->cause == '\0'));
    json_decref(verdict->tree);
    *verdict = (struct verdict){kind, rpc_request_number(message->id), verdict->calls + 1,
                                json_incref(message->tree)};
}

/* The line is copied, so that ASan notices a read past its end. */
static struct verdict judge(const char *text, size_t length, enum revision revision)
{
    struct verdict verdict = {0};
    const struct rpc_output_reader reader = {.parse_options = RPC_MEND | RPC_KEEP_NUMBERS,
                                             .revision = revision,
                                             .handler = keep_verdict,
                                             .context = &verdict};
    char *copy = malloc(length ? length : 1);
    assert_non_null(copy);
    memcpy(copy, text, length);
    rpc_output_read(&reader, &(struct rpc_line){.text = copy, .length = length});
    free(copy);
    return verdict;
}

TEST(a_servers_line_is_a_message_a_log_or_damaged)
{
    static const struct {
        const char *text;
        enum rpc_output_kind kind;
        int64_t id; /* not compared for a stray line */
    } rows[] = {
        {"{V,'id':7,'result':{}}\r", RPC_OUTPUT_MESSAGE, 7},
        {"{V,'id':'7','result':{}}", RPC_OUTPUT_MESSAGE, 7},
        {"{V,'id':7.0,'result':{},'extra':1}", RPC_OUTPUT_MESSAGE, 7},
        {"{V,'id':7,'result':{'a':{'b':1,'b':'\\ud83d'}}}", RPC_OUTPUT_MESSAGE, 7},
        {"{V,'id':null,'error':{'code':-32700}}", RPC_OUTPUT_MESSAGE, 0},
        {"{V,'id':7,'method':'roots/list'}", RPC_OUTPUT_MESSAGE, 7},

        {"Listening on stdio \xff", RPC_OUTPUT_STRAY, 0},
        {"[1,2]", RPC_OUTPUT_STRAY, 0},
        {"{", RPC_OUTPUT_STRAY, 0},
        {"  'jsonrpc': '2.0',", RPC_OUTPUT_STRAY, 0},
        {"{'id':7,'result':'done'}", RPC_OUTPUT_STRAY, 0},
        {"{'level':30,'sent':{V,'id':7,'result':{}}}", RPC_OUTPUT_STRAY, 0},
        {"{V,'id':null,'error':{'code':-32601}}", RPC_OUTPUT_STRAY, 0},
        {"{V,'id':7,'method':'tools/call'}", RPC_OUTPUT_STRAY, 0},
        {"got {V,'id':7,'method':'tools/call'}", RPC_OUTPUT_STRAY, 0},
        {"got {V,'id':7,'meth...", RPC_OUTPUT_STRAY, 0},
        {"got {V,'id':7,'params':{'na...", RPC_OUTPUT_STRAY, 0},

        {"{V,'id':7,'method':'roots/list','params':{'a':NaN}}", RPC_OUTPUT_DAMAGED_REQUEST, 7},
        {"{V,'id':7,'method':'roots/list','params':[]}", RPC_OUTPUT_DAMAGED_REQUEST, 7},

        {" {V,'id':7,'result':{'a':NaN}}", RPC_OUTPUT_DAMAGED_REPLY, 7},
        {"{'result':{'a':{V,'id':3,'result':NaN}},V,'id':7}", RPC_OUTPUT_DAMAGED_REPLY, 7},
        {"{V,'id':7,'result':{'a':'\xff'}}", RPC_OUTPUT_DAMAGED_REPLY, 7},
        {"{V,'id':7,'result':{}}done", RPC_OUTPUT_DAMAGED_REPLY, 7},
        {"{V,'id':7,'result':null}", RPC_OUTPUT_DAMAGED_REPLY, 7},
        {"{V,'id':7,'result':{'tools':[],'tools':[]}}", RPC_OUTPUT_DAMAGED_REPLY, 7},
        {"{V,'id':7,'result':{'Tools':[]}}", RPC_OUTPUT_DAMAGED_REPLY, 7},
        {"[{V,'id':7,'result':{}}]", RPC_OUTPUT_DAMAGED_REPLY, 7},

        {"Loading...{V,'id':7,'result':{}}", RPC_OUTPUT_SUSPECT_REPLY, 7},
        {"{step} 'a {'result':{'id':3},V,'id':7}", RPC_OUTPUT_SUSPECT_REPLY, 7},
        {"got {V,'id':6,'method':'a'}{V,'id':7,'result':{}}", RPC_OUTPUT_SUSPECT_REPLY, 7},
        {"{V,'method':'notifications/message'}{V,'id':7,'result':{}}", RPC_OUTPUT_SUSPECT_REPLY, 7},
        {"{'took':NaN,'sent':{V,'id':7,'result':{}}}", RPC_OUTPUT_STRAY, 0},
        {"rest of a text'}]},V,'id':7}", RPC_OUTPUT_SUSPECT_REPLY, 7},
        {"{'id':7,'result':{}}", RPC_OUTPUT_SUSPECT_REPLY, 7},

        {"{V,'result':{'content':[{'text':'the start of", RPC_OUTPUT_UNREADABLE, 0},
        {"{V,'id':,'id':7,'result':{}", RPC_OUTPUT_UNREADABLE, 0},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        char *text = expand(rows[i].text);
        struct verdict verdict = judge(text, strlen(text), REVISION_LATEST);
        if (verdict.calls != 1 || verdict.kind != rows[i].kind ||
            (verdict.kind != RPC_OUTPUT_STRAY && verdict.id != rows[i].id))
            fail_msg("%s gave kind %d and ID %d", text, verdict.kind, (int)verdict.id);
        json_decref(verdict.tree);
        free(text);
    }
}

TEST(a_batch_of_the_one_revision_that_has_them_is_checked_item_by_item)
{
    static const struct {
        const char *text;
        enum rpc_output_kind last;
    } rows[] = {
        {"[{V,'id':6,'result':{}},{V,'id':7,'result':{}}]", RPC_OUTPUT_MESSAGE},
        {"[{V,'id':6,'result':{}},{V,'id':7,'result':5}]", RPC_OUTPUT_DAMAGED_REPLY},
        {"[{V,'id':6,'result':{}},{V,'id':7,'result':{},'result':{}}]", RPC_OUTPUT_DAMAGED_REPLY},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        char *text = expand(rows[i].text);
        struct verdict verdict = judge(text, strlen(text), REVISION_2025_03_26);
        assert_true(verdict.calls == 2 && verdict.id == 7 && verdict.kind == rows[i].last);
        json_decref(verdict.tree);
        free(text);
    }
}

TEST(an_overlong_line_fails_the_request_that_its_start_names_or_else_all)
{
    static const char *const starts[] = {"{V,'id':7,'result':{'a':'xx", "{'result':{'a':'xx"};
    for (size_t i = 0; i < COUNT(starts); i++) {
        struct verdict verdict = {0};
        char *text = expand(starts[i]);
        rpc_output_read(&(struct rpc_output_reader){.handler = keep_verdict, .context = &verdict},
                        &(struct rpc_line){.start = text, .length = strlen(text)});
        assert_int_equal(verdict.kind, i == 0 ? RPC_OUTPUT_DAMAGED_REPLY : RPC_OUTPUT_UNREADABLE);
        assert_int_equal(verdict.id, i == 0 ? 7 : 0);
        free(text);
    }
}

enum {
    REPLY_ID = 123,
    RANDOM_REPLIES = 45,
};

static size_t pick(unsigned *seed, size_t count)
{
    return (size_t)rand_r(seed) % count;
}

/* A reply whose result is full of other IDs, quotes and braces. The orders of its keys are those of
 * the SDKs for Python, TypeScript and Go. The caller frees it. */
static char *random_reply(unsigned *seed, size_t order)
{
    static const char *const values[] = {
        "{'id':9}",
        "'{\\'jsonrpc\\':\\'2.0\\',\\'id\\':9}'",
        "'}]\\\\'",
        "[{},[1.5,null]]",
        "'\\'é😀{'",
        "{'method':'a','id':'9'}",
        "{V,'id':9,'result':{}}",
    };
    static const char *const envelopes[][2] = {
        {"{V,'id':123,'result':{", "}}"},
        {"{'result':{", "},V,'id':123}"},
        {"{V, 'result': {", "}, 'id': 123}"},
    };
    char text[400];
    const char *const *envelope = envelopes[order % COUNT(envelopes)];
    snprintf(text, sizeof text, "%s'a':%s,'b':[%s,%s]%s", envelope[0],
             values[pick(seed, COUNT(values))], values[pick(seed, COUNT(values))],
             values[pick(seed, COUNT(values))], envelope[1]);
    return expand(text);
}

/* Whether the line would fail the reply's request. It must never name another, or pass for a
 * message that the server did not write. */
static bool fails_its_request(const char *text, size_t length)
{
    struct verdict verdict = judge(text, length, REVISION_LATEST);
    json_decref(verdict.tree);
    if (verdict.kind == RPC_OUTPUT_STRAY)
        return false;
    if (verdict.kind == RPC_OUTPUT_MESSAGE || verdict.kind == RPC_OUTPUT_DAMAGED_REQUEST ||
        (verdict.id != REPLY_ID && verdict.id != 0))
        fail_msg("%.*s gave kind %d and ID %d", (int)length, text, verdict.kind, (int)verdict.id);
    return true;
}

TEST(a_reply_that_is_cut_in_two_is_no_message_and_names_no_other_request)
{
    unsigned seed = 1;
    for (size_t round = 0; round < RANDOM_REPLIES; round++) {
        char *reply = random_reply(&seed, round);
        size_t length = strlen(reply);
        for (size_t cut = 1; cut < length; cut++) {
            /* This cut leaves a line that begins exactly as the reply to another request does. */
            if (strncmp(reply + cut, "{\"jsonrpc", strlen("{\"jsonrpc")) == 0)
                continue;
            bool is_failed = fails_its_request(reply, cut);
            is_failed |= fails_its_request(reply + cut, length - cut);
            /* A cut inside "jsonrpc" or the ID can leave nothing to go by. */
            if (!is_failed && cut > 35 && cut < length - 26)
                fail_msg("%s, cut at %zu, leaves its request waiting", reply, cut);
        }
        free(reply);
    }
}

TEST(a_log_inside_a_reply_never_makes_it_the_reply_to_another_request)
{
    static const char *const logs[] = {"Loading...", "[INFO] ready", "a 5\" disk", "\xff",
                                       "{\"n\":1}"};
    unsigned seed = 2;
    for (size_t round = 0; round < RANDOM_REPLIES; round++) {
        char *reply = random_reply(&seed, round);
        int length = (int)strlen(reply);
        for (int at = 0; at <= length; at++) {
            char line[500];
            int size = snprintf(line, sizeof line, "%.*s%s%s", at, reply,
                                logs[pick(&seed, COUNT(logs))], reply + at);
            /* Text that lands inside a string leaves good JSON, and no reader can notice it. */
            json_t *tree = json_loads(line, 0, NULL);
            bool is_in_envelope = (at > 0 && at <= 35) || (at < length && at >= length - 26);
            if (!tree && !fails_its_request(line, (size_t)size) && !is_in_envelope)
                fail_msg("%s leaves its request waiting", line);
            json_decref(tree);
        }
        free(reply);
    }
}

static const struct rpc_method *const tools_list = &rpc_methods[METHOD_TOOLS_LIST];

TEST(a_relayed_page_keeps_only_a_cursor_that_leads_on_and_is_never_shown_twice)
{
    static const char *const rows[][3] = {
        /* the cursor asked with, the page, and what is passed on */
        {"null", "{'tools':null,'nextCursor':null}", "{'tools':[]}"},
        {"null", "{'tools':[1],'nextCursor':''}", "{'tools':[1]}"},
        {"null", "{'tools':[1],'nextCursor':1.5}", "{'tools':[1]}"},
        {"null", "{'tools':[1],'nextCursor':'a'}", "{'tools':[1],'nextCursor':'a'}"},
        {"'a'", "{'tools':[1],'nextCursor':'a'}", "{'tools':[]}"},
        {"'a'", "{'tools':[2],'nextCursor':'a'}", "{'tools':[2]}"},
        {"'a'", "{'tools':[2],'nextCursor':'a'}", "{'tools':[2]}"},
        {"'a'", "{'tools':{}}", NULL},
        {"'a'", "{}", NULL},
    };
    struct rpc_relayed_pages relayed = {0};
    for (size_t i = 0; i < COUNT(rows); i++) {
        json_t *asked = parse(rows[i][0]);
        json_t *page = parse(rows[i][1]);
        assert_true(rpc_result_relay(&relayed, tools_list, asked, page) == (rows[i][2] != NULL));
        if (rows[i][2])
            expect_json(page, rows[i][2]);
        json_decref(page);
        json_decref(asked);
    }
}

static void expect_page(struct rpc_pages *pages, const char *text, enum rpc_page_step step,
                        size_t items)
{
    json_t *page = parse(text);
    assert_int_equal(rpc_pages_add(pages, tools_list, page, 1, SIZE_MAX), step);
    assert_int_equal(json_array_size(json_object_get(page, "tools")), items);
    json_decref(page);
}

TEST(gathering_ends_at_a_cursor_that_was_followed_or_at_a_limit)
{
    struct rpc_pages pages = {0};
    expect_page(&pages, "{'tools':[1],'nextCursor':'a'}", RPC_PAGE_MORE, 1);
    expect_page(&pages, "{'tools':[2],'nextCursor':'b'}", RPC_PAGE_MORE, 1);
    expect_page(&pages, "{'tools':[1],'nextCursor':'a'}", RPC_PAGE_LAST, 0);
    expect_page(&pages, "{}", RPC_PAGE_NO_LIST, 0);
    rpc_pages_free(&pages);
    for (int count = 1; count <= RPC_MAX_PAGES + 1; count++) {
        char text[64];
        snprintf(text, sizeof text, "{'tools':[],'nextCursor':'%d'}", count);
        expect_page(&pages, text, count > RPC_MAX_PAGES ? RPC_PAGE_TOO_MANY : RPC_PAGE_MORE, 0);
    }
    rpc_pages_free(&pages);
    json_t *page = parse("{'tools':[]}");
    assert_int_equal(rpc_pages_add(&pages, tools_list, page, 11, 10), RPC_PAGE_TOO_MANY);
    json_decref(page);
}

TEST(a_key_is_removed_in_every_spelling_that_go_would_take_for_it)
{
    json_t *object = parse("{'tasks':1,'TASKS':2,'ta\\u017f\\u212as':3,'task':4,'tasks2':5}");
    assert_true(rpc_has_lookalike(object, "tasks"));
    expect_json(rpc_sole_member(object, "tasks"), "1");
    assert_false(rpc_has_lookalike(object, "tasks"));
    rpc_remove_key(object, "tasks");
    expect_json(object, "{'task':4,'tasks2':5}");
    json_decref(object);
}

TEST(every_method_has_a_row_that_agrees_with_its_name)
{
    for (enum rpc_method_id id = 0; id < METHOD_COUNT; id++) {
        const struct rpc_method *method = &rpc_methods[id];
        assert_int_equal(rpc_method_id(rpc_method_named(method->name)), id);
        assert_true(method->traits & (RPC_FROM_CLIENT | RPC_FROM_SERVER));
        assert_true(method->traits & (RPC_IN_LEGACY | RPC_IN_MODERN));
        assert_true(rpc_method_has(method, RPC_IS_NOTIFICATION) ==
                    (strstr(method->name, "notifications/") == method->name));
        assert_true(!rpc_method_has(method, RPC_IS_PAGED) || method->array_key);
    }
    assert_int_equal(rpc_method_id(rpc_method_named("Tools/call")), METHOD_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_is_named_and_answered_only_where_json_rpc_wants_it),
        cmocka_unit_test(null_members_that_mean_absent_are_removed),
        cmocka_unit_test(each_limit_admits_its_own_value_and_refuses_one_more),
        cmocka_unit_test(a_servers_line_is_a_message_a_log_or_damaged),
        cmocka_unit_test(a_batch_of_the_one_revision_that_has_them_is_checked_item_by_item),
        cmocka_unit_test(an_overlong_line_fails_the_request_that_its_start_names_or_else_all),
        cmocka_unit_test(a_reply_that_is_cut_in_two_is_no_message_and_names_no_other_request),
        cmocka_unit_test(a_log_inside_a_reply_never_makes_it_the_reply_to_another_request),
        cmocka_unit_test(a_relayed_page_keeps_only_a_cursor_that_leads_on_and_is_never_shown_twice),
        cmocka_unit_test(gathering_ends_at_a_cursor_that_was_followed_or_at_a_limit),
        cmocka_unit_test(a_key_is_removed_in_every_spelling_that_go_would_take_for_it),
        cmocka_unit_test(every_method_has_a_row_that_agrees_with_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
