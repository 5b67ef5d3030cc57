"""The SDK on the wire. The server is the showcase, built with the sanitizers."""

import base64
import contextlib
import json
import random
import socket

import jsonschema
import pytest

from support import BUILD, Session, run, spawn, wait_until

SHOWCASE = BUILD / "tests/showcase"
MODERN = "2026-07-28"
HANDSHAKES = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
META = "io.modelcontextprotocol/"


@contextlib.contextmanager
def opened(revision="2025-11-25", **options):
    """A session that must end cleanly, so that a leak fails its test."""
    with Session([SHOWCASE], user="root", modern=revision == MODERN, **options) as session:
        if revision != MODERN:
            session.initialize(revision)
        yield session
        assert session.close() == 0, session.stderr


@pytest.fixture(params=["2025-11-25", MODERN], scope="module")
def session(request):
    with opened(request.param) as session:
        yield session


def message(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def lines(*messages):
    return b"".join(json.dumps(each).encode() + b"\n" for each in messages)


def call(number, tool, **arguments):
    return message(number, "tools/call", name=tool, arguments=arguments,
                   _meta={"progressToken": f"token {number}"})


def cancel(number):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}}


def text_of(result):
    return result["content"][0]["text"]


@pytest.mark.parametrize("asked, given", [(each, each) for each in HANDSHAKES]
                         + [("1999-01-01", "2025-11-25"), (MODERN, "2025-11-25")])
def test_the_handshake_agrees_on_a_revision(asked, given):
    with Session([SHOWCASE], user="root") as session:
        assert session.initialize(asked) == {
            "protocolVersion": given, "instructions": "For tests",
            "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
            "serverInfo": {"name": "showcase", "version": "1.2.3"}}
        assert session.result("ping") == {}


def test_stateless_results_carry_their_type_the_server_and_cache_hints():
    with opened(MODERN) as session:
        assert session.result("server/discover")["supportedVersions"] == [MODERN]
        for method in ("server/discover", "tools/list", "prompts/list", "resources/list",
                       "resources/templates/list", "resources/read"):
            result = session.result(method, {"uri": "show://greeting"})
            assert result["resultType"] == "complete"
            assert result["_meta"][META + "serverInfo"]["name"] == "showcase"
            assert (result["ttlMs"], result["cacheScope"]) == (0, "private")
        assert session.call("echo", {"text": ""})["resultType"] == "complete"
        assert session.request("ping")["error"]["code"] == -32601


def test_an_unknown_revision_is_answered_with_the_supported_one():
    with opened(MODERN) as session:
        error = session.request("tools/list", {"_meta": {META + "protocolVersion": "1900-01-01"}})
        assert error["error"]["code"] == -32022
        assert error["error"]["data"] == {"supported": [MODERN], "requested": "1900-01-01"}


@pytest.mark.parametrize("method, meta", [
    ("server/discover", {}),
    ("tools/list", {META + "protocolVersion": MODERN}),
    ("tools/list", {META + "clientCapabilities": {}}),
])
def test_a_stateless_request_must_state_its_revision_and_capabilities(method, meta):
    with opened() as session:
        assert session.request(method, {"_meta": meta})["error"]["code"] == -32602


def test_one_process_serves_both_eras():
    with opened() as session:
        session.modern = True
        assert "resultType" in session.result("tools/list")
        session.modern = False
        assert "resultType" not in session.result("tools/list")


def test_a_subscription_is_acknowledged_with_nothing_and_closed():
    with opened(MODERN) as session:
        reply = session.request("subscriptions/listen", {"notifications": {"toolsListChanged": 1}})
        assert reply["result"]["_meta"][META + "subscriptionId"] == reply["id"]
        assert [each["params"] for each in session.notifications] == [
            {"_meta": {META + "subscriptionId": reply["id"]}, "notifications": {}}]


@pytest.mark.parametrize("line, code, number", [
    (b"{not json", -32700, None),
    (b"[" * 100000, -32700, None),
    (b'{"jsonrpc":"2.0","id":7,"method":"ping"} trailing', -32700, 7),
    (b'{"jsonrpc":"2.0","id":7,"method":"ping","params":{"a":"\\ud83d"}}', -32700, 7),
    (b'{"jsonrpc":"2.0","id":"x","method":"ping","params":{"a":"\xff"}}', -32700, "x"),
    (b'{"jsonrpc":"2.0","id":7,"method":"ping","params":{"a":100000000000000000000}}', -32700, 7),
    (b"42", -32600, None),
    (b"[]", -32600, None),
    (b'[{"jsonrpc":"2.0","id":7,"method":"ping"}]', -32600, None),
    (b'{"id":7,"method":"ping"}', -32600, 7),
    (b'{"jsonrpc":"2.0","id":7}', -32600, 7),
    (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, None),
    (b'{"jsonrpc":"2.0","id":1.5,"method":"ping"}', -32600, None),
    (b'{"jsonrpc":"2.0","id":7,"method":"nonsense"}', -32601, 7),
    (b'{"jsonrpc":"2.0","id":7,"method":"ping\\u0000"}', -32601, 7),
    (b'{"jsonrpc":"2.0","id":7,"method":"ping","params":[]}', -32600, 7),
    (b'{"jsonrpc":"2.0","id":7,"method":"ping","Method":"tools/list"}', -32600, 7),
    (b'{"jsonrpc":"2.0","id":7,"method":"ping","method":"tools/list"}', -32700, 7),
    (b'{"jsonrpc":"2.0","id":7,"method":"initialize","params":{}}', -32602, 7),
], ids=lambda value: repr(value)[:70])
def test_a_bad_message_gets_its_error_and_the_session_goes_on(session, line, code, number):
    session.send(line + b"\n")
    reply = session.receive()
    assert (reply["error"]["code"], reply.get("id")) == (code, number)
    assert text_of(session.call("echo", {"text": "alive"})) == "alive"


@pytest.mark.parametrize("revision, has_id", [("2025-06-18", True), ("2025-11-25", False)])
def test_an_unknown_id_is_null_or_absent_as_the_revision_says(revision, has_id):
    with opened(revision) as session:
        session.send(b"?\n")
        assert ("id" in session.receive()) == has_id


def test_notifications_responses_and_blank_lines_get_no_reply(session):
    session.send(b"\n \r\n" + lines({"jsonrpc": "2.0", "method": "nonsense"}, cancel(99),
                                    {"jsonrpc": "2.0", "id": 1, "result": {}},
                                    message("last", "ping")))
    assert session.receive()["id"] == "last"


def test_the_one_revision_with_batches_gets_them():
    with opened("2025-03-26") as session:
        session.send(lines([cancel(0)], [message(1, "ping"), cancel(0), 5, message(2, "ping")]))
        assert [reply["id"] for reply in session.receive()] == [1, None, 2]


def test_requests_may_be_cut_anywhere_and_the_last_needs_no_newline():
    chance = random.Random(1)
    texts = ["é😀\n\"" * chance.choice([0, 1, 40, 300]) for _ in range(60)]
    data = lines(*(call(number, "echo", text=text) for number, text in enumerate(texts)))[:-1]
    with opened() as session:
        while data:
            size = chance.choice([1, 2, 50, 3000])
            session.send(data[:size])
            data = data[size:]
        session.process.stdin.close()
        assert [text_of(session.receive()["result"]) for _ in texts] == texts


def test_descriptors_that_do_not_block_are_waited_for():
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    text = "x" * 2_000_000
    with ours, theirs, spawn([SHOWCASE], stdin=theirs, stdout=theirs) as server:
        ours.sendall(lines(call(1, "echo", text=text)))
        assert text_of(json.loads(ours.makefile().readline())["result"]) == text
        ours.shutdown(socket.SHUT_WR)
        assert server.wait(60) == 0


@pytest.mark.parametrize("limit", [1000, 2048, 4096, 5000])
def test_a_line_at_the_limit_is_served_and_one_byte_more_is_refused(limit):
    ping = json.dumps(message(1, "ping")).encode()
    sizes = [limit, limit + 1, limit, limit * 7, limit]
    data = b"".join(ping.ljust(size) + b"\n" for size in sizes)
    done = run([SHOWCASE], input=data, text=False, env={"LINE_LIMIT": str(limit)}, check=True)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert ["result" in reply for reply in replies] == [size == limit for size in sizes]
    assert replies[1]["error"]["code"] == -32600
    assert f"{limit} bytes" in replies[1]["error"]["message"]


def test_stray_output_goes_to_stderr_and_stray_input_reads_nothing():
    with opened() as session:
        assert text_of(session.call("noisy")) == "standard input gave -1"
        assert session.notifications == []
        assert session.stderr.splitlines() == [
            "noise from a constructor", "noise from puts", "noise from write"]


def test_tools_are_listed_with_valid_schemas(session):
    tools = {tool["name"]: tool for tool in session.result("tools/list")["tools"]}
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
    assert tools["echo"]["title"] == "Echo"
    assert tools["fail"]["annotations"]["destructiveHint"] is False
    assert tools["describe"]["inputSchema"] == tools["describe"]["outputSchema"] == {
        "type": "object", "required": ["count"], "additionalProperties": False,
        "properties": {
            "count": {"type": "integer", "minimum": 1, "maximum": 10},
            "ratio": {"type": "number", "minimum": 0},
            "flag": {"type": "boolean"},
            "colour": {"type": "string", "enum": ["none", "red", "grün"]},
            "items": {"type": "array", "maxItems": 5}}}


def test_the_check_of_arguments_agrees_with_the_schema_that_is_listed(session):
    tools = {tool["name"]: tool for tool in session.result("tools/list")["tools"]}
    schema = jsonschema.Draft202012Validator(tools["describe"]["inputSchema"])
    names = ["count", "ratio", "flag", "colour", "items", "other"]
    values = [0, 1, 3.0, 2.5, 10, 11, -1, 1e300, True, False, "red", "grün", "3", "", [], {}]
    verdicts = set()
    for name in names:
        for value in values:
            arguments = {"count": 1, name: value}
            accepted = "isError" not in session.call("describe", arguments)
            assert accepted == schema.is_valid(arguments), arguments
            verdicts.add(accepted)
    assert verdicts == {True, False}


@pytest.mark.parametrize("tool, arguments, reason", [
    ("describe", {}, '"count" is missing'),
    ("describe", {"count": None}, '"count" must be of type integer'),
    ("describe", {"count": 11}, '"count" must be from 1 to 10'),
    ("describe", {"count": 1, "colour": "blue"}, "must be one of: none, red, grün"),
    ("echo", {"txet": "a"}, '"txet" is unknown; expected: text'),
    ("echo", {"text": "a\0b"}, "must not hold U+0000"),
])
def test_wrong_arguments_are_explained_to_the_model(session, tool, arguments, reason):
    result = session.call(tool, arguments)
    assert result["isError"] and reason in text_of(result)


@pytest.mark.parametrize("revision", HANDSHAKES[:3])
def test_wrong_arguments_are_a_protocol_error_in_older_revisions(revision):
    with opened(revision) as session:
        assert session.request("tools/call", {"name": "echo"})["error"]["code"] == -32602


@pytest.mark.parametrize("method, params, code, words", [
    ("tools/call", {"name": "nonsense"}, -32602, "Unknown tool: nonsense"),
    ("tools/call", {"name": "echo\0"}, -32602, "name"),
    ("tools/call", {"name": "echo", "arguments": []}, -32602, "arguments"),
    ("tools/call", {"name": "misfit"}, -32603, '"count" must be of type integer'),
    ("tools/call", {"name": "unfinished"}, -32603, ".run"),
    ("tools/list", {"cursor": "2"}, -32602, "cursor"),
    ("resources/read", {}, -32602, "uri"),
    ("resources/read", {"uri": "show://broken"}, -32603, "show://broken failed"),
    ("prompts/get", {"name": "nonsense"}, -32602, "Unknown prompt"),
    ("prompts/get", {"name": "review"}, -32602, '"code" is missing'),
    ("prompts/get", {"name": "broken"}, -32603, "broken failed"),
])
def test_what_a_model_cannot_mend_is_a_protocol_error(session, method, params, code, words):
    error = session.request(method, params)["error"]
    assert error["code"] == code and words in error["message"]


def test_a_failure_replaces_the_result(session):
    result = session.call("fail")
    assert result["isError"] and result["content"] == [{"type": "text", "text": "fail failed"}]


def test_a_structured_result_comes_with_its_text_and_null_means_the_default(session):
    result = session.call("describe", {"count": 3.0, "ratio": 12.3, "flag": None})
    assert result["structuredContent"] == {
        "count": 3, "ratio": 12.3, "flag": True, "colour": "none"}
    assert text_of(result) == '{"count":3,"ratio":12.3,"flag":true,"colour":"none"}'


def test_no_number_is_rounded(session):
    chance = random.Random(2)
    for ratio in [0.1 + 0.2, 5e-324, 1.7976931348623157e308] + [chance.random() for _ in range(50)]:
        result = session.call("describe", {"count": 1, "ratio": ratio})
        assert result["structuredContent"]["ratio"] == ratio


def test_text_that_is_not_utf8_is_mended(session):
    assert text_of(session.call("garble")) == "é\ufffd€\ufffd\ufffd\ufffd😀\ufffd\ufffd"


def test_bytes_become_an_image_a_sound_or_an_attachment(session):
    for text in ["", "a", "ab", "abc", "~~~???é"]:
        data = base64.b64encode(text.encode()).decode()
        assert session.call("media", {"type": "image/png", "bytes": text})["content"] == [
            {"type": "image", "mimeType": "image/png", "data": data}]
    assert session.call("media", {"type": "audio/wav"})["content"][0]["type"] == "audio"
    assert session.call("media", {"type": "application/pdf"})["content"] == [
        {"type": "resource",
         "resource": {"uri": "attachment:1", "mimeType": "application/pdf", "blob": "//4="}}]


def test_resources_and_templates_are_listed_apart_and_read(session):
    assert [row["uri"] for row in session.result("resources/list")["resources"]] == [
        "show://greeting", "show://logo", "show://broken"]
    assert session.result("resources/templates/list")["resourceTemplates"][1] == {
        "uriTemplate": "show://people/{owner}", "name": "person"}
    assert session.result("resources/read", {"uri": "show://greeting"})["contents"] == [
        {"uri": "show://greeting", "mimeType": "text/plain", "text": "grüezi"}]
    assert session.result("resources/read", {"uri": "show://logo"})["contents"] == [
        {"uri": "show://logo", "mimeType": "image/png", "blob": "//4="}]


@pytest.mark.parametrize("uri, text", [
    ("show://people/Zo%C3%AB%20B", "Zoë B|"),
    ("show://people/100%", "100%|"),
    ("show://notes/ann/a/b.txt.txt", "ann|a/b.txt"),
])
def test_a_template_gives_its_values_decoded(session, uri, text):
    assert session.result("resources/read", {"uri": uri})["contents"][0]["text"] == text


@pytest.mark.parametrize("uri", [
    "", "show://greetings", "show://people/", "show://people/a/b", "show://people/a%00b",
    "show://people/%ff", "show://people/absent", "show://notes/ann/a.pdf", "show://notes/a/.txt"])
def test_a_missing_resource_has_the_code_of_its_era(session, uri):
    error = session.request("resources/read", {"uri": uri})["error"]
    assert error["code"] == (-32602 if session.modern else -32002)
    assert error["data"] == {"uri": uri}


def test_a_prompt_is_listed_and_filled_in(session):
    assert session.result("prompts/list")["prompts"][0]["arguments"] == [
        {"name": "code", "required": True}, {"name": "tone", "required": False}]
    result = session.result("prompts/get", {"name": "review", "arguments": {"code": "%s"}})
    assert result["messages"] == [
        {"role": "user", "content": {"type": "text", "text": "Review %s kindly"}},
        {"role": "assistant", "content": {"type": "text", "text": "Gladly"}}]


def progress_of(steps, meta):
    with opened() as session:
        session.result("tools/call", {"name": "count", "arguments": {"steps": steps}, **meta})
        return [notification["params"] for notification in session.notifications]


def test_progress_is_sent_only_on_request_and_only_when_it_grows():
    assert progress_of(3, {}) == []
    assert progress_of(3, {"_meta": {"progressToken": 0}}) == [
        {"progressToken": 0, "progress": step, "total": 3, "message": "counting"}
        for step in (1, 2, 3)]


def test_a_flood_of_progress_is_thinned_but_keeps_its_end():
    reports = progress_of(100000, {"_meta": {"progressToken": "t"}})
    assert len(reports) < 1000 and reports[-1]["progress"] == 100000


@pytest.mark.parametrize("spin", [False, True])
def test_a_cancelled_call_stops_and_says_no_more_while_others_wait_their_turn(spin):
    with opened() as session:
        session.send(call(1, "linger", spin=spin))
        assert session.receive()["method"] == "notifications/progress"
        session.send(lines(call(2, "echo", text="dropped"), call(3, "echo", text="kept"),
                           cancel("1"), cancel(2), message(4, "ping")))
        assert session.receive()["id"] == 4
        assert "cancelled" not in session.stderr
        session.send(cancel(1))
        assert session.receive()["id"] == 3
        assert "linger was cancelled" in session.stderr


def test_waiting_ends_with_the_descriptor_or_the_time(session):
    assert text_of(session.call("await_pipe")) == "as poll"
    assert text_of(session.call("linger", {"milliseconds": 20})) == "lingered"


def test_the_end_of_input_lets_a_call_finish():
    done = run([SHOWCASE], input=lines(call(1, "linger", milliseconds=50)), text=False, check=True)
    assert text_of(json.loads(done.stdout.splitlines()[-1])["result"]) == "lingered"


def test_a_client_that_is_gone_cancels_the_call():
    with opened() as session:
        session.send(call(1, "linger"))
        session.receive()
        session.process.stdout.close()
        wait_until(lambda: "linger was cancelled" in session.stderr, "the cancellation")


def test_a_failing_stream_is_an_error_exit():
    with open("/dev/full", "w") as full:
        done = run([SHOWCASE], input=json.dumps(message(1, "ping")), stdout=full)
    assert done.returncode == 1 and "No space left" in done.stderr
