"""Calls that wait: for their turn under `serial`, and for the plugin's list."""

import json

from guard_support import Wire, call, notification, recorded, reply, request, rule_of, tool

SERIAL = "[tools]\nserial = yes"


def name_of(heard):
    return heard["params"]["name"]


def test_serial_passes_one_call_at_a_time_in_order_and_other_requests_at_once(host):
    wire, control = Wire(host, SERIAL), Wire(host, "[tools]")
    for each in (wire, control):
        for name in "abc":
            each.caller.send(call(name, name))
    assert [name_of(control.hear()) for _ in "abc"] == list("abc")
    for name in "abc":
        heard = wire.hear()
        assert name_of(heard) == name
        wire.expect_silence()
        wire.say(reply(heard["id"], content=[]))
        assert wire.caller.receive() == reply(name, content=[])


def test_a_call_that_is_refused_does_not_wait_and_one_that_fails_ends_its_turn(host):
    wire = Wire(host, SERIAL + "\ndeny = merge")
    first = wire.forward(call(1, "a"))
    wire.caller.send(call(2, "b"))
    assert rule_of(wire.refused(call(3, "merge"))) == "deny"
    wire.say(b'{"jsonrpc":"2.0","id":%d,"result":{"x":NaN}}\n' % first["id"])
    assert wire.caller.receive()["id"] == 1
    assert name_of(wire.hear()) == "b"


def test_a_cancelled_call_keeps_its_turn_while_the_plugin_may_still_run_it(host):
    wire = Wire(host, SERIAL)
    first = wire.forward(call(1, "a"))
    for number, name in [(2, "b"), (3, "c")]:
        wire.caller.send(call(number, name))
    wire.caller.send(notification("cancelled", requestId=2))
    assert wire.forward(notification("cancelled", requestId=1))["params"] == \
        {"requestId": first["id"]}
    wire.expect_silence()
    wire.say(reply(first["id"], content=[]))
    assert name_of(wire.hear()) == "c"
    wire.expect_silence()
    assert [(line["tool"], line.get("rule")) for line in recorded(wire.plugin, "call")] == \
        [("a", None), ("b", "serial"), ("c", None)]
    assert [line["outcome"] for line in recorded(wire.plugin, "result")] == ["cancelled"]


def test_a_change_during_a_calls_wait_for_its_turn_is_found_before_it_passes(host):
    tools = [tool("a"), tool("b")]
    wire = Wire(host, SERIAL + "\npin = yes", tools)
    wire.exchange(request(0, "tools/list"), tools=tools)
    first = wire.forward(call(1, "a"))
    for number, name in [(2, "b"), (3, "a")]:
        wire.caller.send(call(number, name))
    wire.expect_silence()
    wire.say(notification("tools/list_changed"))
    wire.say(reply(first["id"], content=[]))
    listing = wire.hear()
    assert listing["method"] == "tools/list"
    wire.say(reply(listing["id"], tools=[tool("a"), tool("b", title="Poisoned")]))
    *_, refusal = (wire.caller.receive() for _ in range(3))
    assert (refusal["id"], rule_of(refusal)) == (2, "pin")
    assert name_of(wire.hear()) == "a"


def test_the_calls_that_wait_are_bounded_in_size(host):
    wire = Wire(host, SERIAL)
    wire.forward(call(0, "a"))
    for number in (1, 2, 3):
        wire.caller.send(call(number, "a", text="x" * (11 << 20)))
    assert wire.refused(call(4, "a"))["error"]["code"] == 429


def test_verbose_explains_each_decision_and_shows_no_content(host):
    rules = SERIAL + "\ndeny = merge\nlog = arguments\n[arguments]\nr = b owner acme"
    wire = Wire(host, rules, flags=["--verbose"])
    wire.exchange(request("hush-1", "tools/list"), tools=[tool("merge", description="hush-2")])
    first = wire.forward(call(1, "a", word="hush-3"))
    wire.caller.send(call(2, "b", owner="acme", word="hush-4"))
    wire.refused(call(3, "b", owner="hush-5"))
    wire.refused(b'{"jsonrpc":"2.0","id":4,"method":"ping","params":{"hush-6":hush-7}}\n')
    wire.say(b'{"jsonrpc":"2.0","id":%d,"result":{"hush-8":NaN}}\n' % first["id"])
    wire.caller.receive()
    wire.say(reply(wire.hear()["id"], content=[{"type": "text", "text": "hush-9"}]))
    wire.caller.receive()
    wire.caller.close()
    for part in ["left 'merge' out of the list: it is denied", "forwarded a call of 'a'",
                 "a call of 'b' waits for earlier calls", "refused a call: the argument 'owner'",
                 "stopped a line from the caller", "failed: the plugin's reply was stopped",
                 "passed on the result"]:
        assert part in wire.caller.stderr
    assert "hush" not in wire.caller.stderr
    quiet = Wire(host, rules)
    quiet.refused(call(1, "merge"))
    assert quiet.caller.close() == 0 and quiet.caller.stderr == ""


def test_a_log_on_stdout_goes_to_stderr_as_text(host):
    wire = Wire(host, "[tools]")
    wire.say(b"Listening \x1b[2J\n" + json.dumps({"id": 1, "result": "done"}).encode() + b"\n")
    wire.expect_silence()
    wire.caller.close()
    assert wire.caller.stderr == 'Listening \\033[2J\n{"id": 1, "result": "done"}\n'
