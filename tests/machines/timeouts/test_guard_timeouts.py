"""The guard's deadlines, which take up to 40 seconds."""

from guard.guard_support import Wire, call, notification, recorded, reply, rule_of, tool


def test_a_call_fails_if_the_list_does_not_come_and_a_late_list_serves_the_next(host):
    tools = [tool("read")]
    slow, abandoned = (Wire(host, "[tools]\npin = yes", tools) for _ in range(2))
    listing = slow.forward(call(1, "read"))
    abandoned.forward(call(1, "read"))
    abandoned.caller.process.stdin.close()

    assert abandoned.caller.process.wait(60) == 0
    for wire in (slow, abandoned):
        assert rule_of(wire.caller.receive()) == "pin"
        assert [line["verdict"] for line in recorded(wire.plugin, "call")] == ["refused"]
    slow.say(reply(listing["id"], tools=tools))
    slow.expect_silence()
    assert "result" in slow.exchange(call(2, "read"), content=[])


def test_a_cancelled_call_that_is_never_answered_gives_up_its_turn(host):
    wire = Wire(host, "[tools]\nserial = yes")
    wire.forward(call(1, "first"))
    wire.caller.send(call(2, "second"))
    wire.forward(notification("cancelled", requestId=1))
    assert wire.hear()["params"]["name"] == "second"
