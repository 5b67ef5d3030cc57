"""Logs, completion, questions, changes, lists made at run time, and calls side by side."""

import json

import pytest
from support import wait_until
from workshop import ABLE, META, begin, cancel, opened, text_of

AGE = {"action": "accept", "content": {"age": 40}}
WISH = {"role": "assistant", "model": "m", "content": {"type": "text", "text": "Good luck"}}

both_eras = pytest.mark.parametrize("modern", [False, True])
both_ways = pytest.mark.parametrize("parallel", ["1", "4"])


def heard(session):
    """What came before the last replies, and forgets it."""
    notes = [(each["method"].removeprefix("notifications/"), each.get("params"))
             for each in session.notifications]
    session.notifications.clear()
    return notes


def logs(session, **meta):
    session.result("tools/call", {"name": "talk", "_meta": meta})
    return [params["level"] for _, params in heard(session)]


def test_the_capabilities_follow_from_the_tables():
    with opened(modern=True) as session:
        assert session.result("server/discover")["capabilities"] == {
            "tools": {"listChanged": True}, "prompts": {"listChanged": True}, "logging": {},
            "resources": {"listChanged": True, "subscribe": True}, "completions": {}}


def test_a_legacy_client_sets_the_level_of_its_log():
    with opened() as session:
        assert logs(session) == ["info", "error"]
        session.result("logging/setLevel", {"level": "debug"})
        assert session.request("logging/setLevel", {"level": "loud"})["error"]["code"] == -32602
        assert logs(session) == ["debug", "info", "error"]


def test_a_modern_client_gets_logs_only_for_a_request_that_asks():
    with opened(modern=True) as session:
        assert logs(session, **{META + "logLevel": "warning"}) == ["error"]
        assert logs(session) == []


def test_without_logging_the_log_is_stderr():
    with opened(NO_LOGGING="1") as session:
        assert logs(session) == [] and "error: step 3\n" in session.stderr
        assert session.request("logging/setLevel", {"level": "debug"})["error"]["code"] == -32601


@both_eras
def test_choices_and_a_handler_complete_what_was_typed(modern):
    def complete(reference, name, value, **more):
        reply = session.request("completion/complete", {
            "ref": reference, "argument": {"name": name, "value": value}, **more})
        return reply["result"]["completion"] if "result" in reply else reply["error"]["code"]

    pages = {"type": "ref/resource", "uri": "shop://{book}/{page}"}
    with opened(modern) as session:
        assert complete({"type": "ref/prompt", "name": "paint"}, "colour", "R") == {
            "values": ["red", "rose"], "total": 2, "hasMore": False}
        everything = complete(pages, "page", "")
        assert (len(everything["values"]), everything["total"], everything["hasMore"]) == (
            100, 150, True)
        assert complete(pages, "page", "Emma99", context={"arguments": {"book": "Emma"}})[
            "values"] == ["Emma99"]
        assert complete({"type": "ref/prompt", "name": "other"}, "colour", "") == -32602
        assert complete(pages, "page", 7) == -32602


@both_eras
def test_rows_made_at_run_time_are_listed_checked_and_run(modern):
    with opened(modern) as session:
        assert [row["uri"] for row in session.result("resources/list")["resources"]] == [
            "shop://1", "shop://2"]
        assert session.result("resources/read", {"uri": "shop://2"})["contents"] == [
            {"uri": "shop://2", "mimeType": "text/plain", "text": "ran shop://2"}]
        assert "error" in session.request("resources/read", {"uri": "shop://3"})
        assert session.result("prompts/get", {"name": "paint", "arguments": {"colour": "red"}})[
            "description"] == "Made just now"
        assert "one of" in session.request(
            "prompts/get", {"name": "paint", "arguments": {"colour": "tan"}})["error"]["message"]


@pytest.mark.parametrize("lesson, words", [
    ({"name": "talk"}, "Two tools are named talk"),
    ({"name": "new", "input": "[]"}, "no JSON object"),
    ({}, "without a .name"),
    ({"failure": True}, "the catalogue is down"),
])
def test_a_list_that_cannot_be_made_is_an_error(lesson, words):
    with opened() as session:
        session.call("learn", {"lesson": lesson})
        error = session.request("tools/list")["error"]
        assert error["code"] == -32603 and words in error["message"]


@both_ways
def test_a_legacy_client_hears_of_lists_and_of_what_it_subscribed_to(parallel):
    with opened(PARALLEL=parallel) as session:
        session.result("resources/subscribe", {"uri": "shop://1"})
        session.call("learn", {"lesson": {"name": "new"}})
        session.call("touch", {"uri": "shop://1"})
        session.call("touch", {"uri": "shop://2"})
        session.result("resources/unsubscribe", {"uri": "shop://1"})
        session.call("touch", {"uri": "shop://1"})
        assert heard(session) == [("tools/list_changed", {}),
                                  ("resources/updated", {"uri": "shop://1"})]


def test_a_modern_client_hears_just_what_each_of_its_streams_asked_for():
    def listen(name, **wanted):
        session.send({"jsonrpc": "2.0", "id": name, "method": "subscriptions/listen", "params": {
            "notifications": {"unknown": True, **wanted},
            "_meta": {META + "protocolVersion": "2026-07-28", META + "clientCapabilities": {}}}})
        assert session.receive()["params"] == {**on(name), "notifications": wanted}

    def on(name):
        return {"_meta": {META + "subscriptionId": name}}

    def change():
        session.call("learn", {"lesson": {"name": "new"}})
        session.call("touch", {"uri": "shop://1"})
        return heard(session)

    with opened(modern=True) as session:
        assert change() == []
        listen("tools", toolsListChanged=True)
        listen("one", resourceSubscriptions=["shop://1"], promptsListChanged=True)
        updated = ("resources/updated", {**on("one"), "uri": "shop://1"})
        assert change() == [("tools/list_changed", on("tools")), updated]
        cancel(session, "tools")
        assert change() == [updated]
        session.process.stdin.close()
        assert session.receive()["result"] == {**on("one"), "resultType": "complete"}


def answer(session, method, **response):
    question = session.receive()
    assert question["method"] == method
    session.send({"jsonrpc": "2.0", "id": question["id"], **response})


@both_ways
def test_a_legacy_client_is_asked_while_the_handler_waits(parallel):
    with opened(PARALLEL=parallel) as session:
        begin(session, 1, "interview")
        answer(session, "elicitation/create", result=AGE)
        answer(session, "sampling/createMessage", result=WISH)
        assert text_of(session.receive()["result"]) == "Good luck at 40"


@pytest.mark.parametrize("response, words", [
    ({"result": {"action": "decline"}}, "The user did not answer"),
    ({"error": {"code": -1, "message": "busy"}}, "refused elicitation/create: busy"),
    ({"result": {"action": "accept", "content": {"age": 0}}}, "must be at least 1"),
    ({"result": {"action": "accept"}}, "is missing"),
    ({"result": {"action": float("nan")}}, "it is not JSON"),
])
def test_an_answer_that_is_none_fails_the_call(response, words):
    with opened() as session:
        begin(session, 1, "interview")
        answer(session, "elicitation/create", **response)
        assert words in json.dumps(session.receive())


@both_ways
def test_a_question_is_withdrawn_when_its_call_is_cancelled_or_the_input_ends(parallel):
    with opened(PARALLEL=parallel) as session:
        for end in (lambda: cancel(session, 1), session.process.stdin.close):
            begin(session, 1, "interview")
            question = session.receive()
            end()
            assert session.receive()["params"] == {"requestId": question["id"]}
        assert session.receive()["result"]["isError"]


def call_modern(session, capabilities=ABLE, name="interview", **params):
    return session.request("tools/call", {
        "name": name, "_meta": {META + "clientCapabilities": capabilities}, **params})


def test_a_modern_client_is_asked_in_rounds_that_survive_a_restart():
    with opened(modern=True) as session:
        first = call_modern(session)["result"]
        assert (first["resultType"], list(first["inputRequests"])) == ("input_required", ["age"])
        second = call_modern(session, inputResponses={"age": AGE},
                             requestState=first["requestState"])["result"]
        assert list(second["inputRequests"]) == ["wish"]
    with opened(modern=True) as session:
        last = {"inputResponses": {"wish": WISH}, "requestState": second["requestState"]}
        assert text_of(call_modern(session, **last)["result"]) == "Good luck at 40"
        for change in ({"arguments": {"topic": "other"}}, {"requestState": "?"},
                       {"requestState": second["requestState"].replace(":40}", ":-1}")}):
            assert call_modern(session, **{**last, **change})["error"]["code"] == -32602


@pytest.mark.parametrize("method, params, has, needed", [
    ("roots/list", {}, {}, {"roots": {}}),
    ("elicitation/create", {"mode": "url"}, ABLE, {"elicitation": {"url": {}}}),
    ("elicitation/create", {}, {"elicitation": {"url": {}}}, {"elicitation": {"form": {}}}),
    ("sampling/createMessage", {"tools": []}, ABLE, {"sampling": {"tools": {}}}),
])
def test_a_client_is_not_asked_what_it_cannot_answer(method, params, has, needed):
    arguments = {"method": method, "params": params}
    with opened(capabilities=has) as session:
        assert "needs a client that has" in text_of(session.call("ask", arguments))
        session.modern = True
        error = call_modern(session, has, "ask", arguments=arguments)["error"]
        assert (error["code"], error["data"]) == (-32021, {"requiredCapabilities": needed})
        assert "inputRequests" in call_modern(session, needed, "ask", arguments=arguments)["result"]


def test_calls_run_side_by_side_up_to_the_limit_and_are_cancelled_one_by_one():
    with opened(PARALLEL="2") as session:
        for number in ("a", "b"):
            begin(session, number, "linger")
            assert session.receive()["params"]["progressToken"] == number
        begin(session, "c", "limited")
        assert session.result("ping") == {} and session.notifications == []
        cancel(session, "b")
        assert session.receive()["id"] == "c"
        assert session.stderr.count("linger was cancelled") == 1
        session.process.stdout.close()
        wait_until(lambda: session.stderr.count("was cancelled") == 2, "the other's cancellation")


def test_many_calls_side_by_side_each_get_their_own_answer_and_no_cancellation_is_lost():
    with opened(PARALLEL="8") as session:
        for number in range(200):
            begin(session, number, "linger", **({"milliseconds": number % 5} if number % 2 else {}))
            if number % 2 == 0:
                cancel(session, number)
        answered = []
        while len(answered) < 100:
            message = session.receive()
            answered += [message["id"]] if "result" in message else []
        assert sorted(answered) == list(range(1, 200, 2))
