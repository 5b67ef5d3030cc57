"""What the guard does only after half a minute."""

import time

from guard.guard_support import Wire, call, reply, tool

TIMEOUT_SECONDS = 30


def test_a_list_that_never_comes_is_asked_for_anew_by_a_later_call_that_waits_longer(host):
    tools = [tool("read")]
    wire = Wire(host, "[tools]\npin = yes", tools)
    wire.caller.send(call(1, "read"))
    lost = wire.hear()
    wire.caller.send(call(2, "read"))
    wire.expect_silence()

    time.sleep(TIMEOUT_SECONDS + 1)
    again = wire.forward(call(3, "read"))

    assert lost["method"] == again["method"] == "tools/list" and lost["id"] != again["id"]
    time.sleep(TIMEOUT_SECONDS + 1)
    wire.caller.send(call(4, "read"))
    wire.expect_silence()
    wire.say(reply(again["id"], tools=tools))
    for number in (1, 2, 3, 4):
        wire.say(reply(wire.hear()["id"], content=[]))
        assert wire.caller.receive() == reply(number, content=[])
