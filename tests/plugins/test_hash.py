"""The hash example and the SDK, installed and in the jail."""

import hashlib
import re
from pathlib import Path

import pytest

from support import BUILD, Session, launcher, official_client, paths, run, wait_until

HASH = launcher("disconnected", "hash")
TEXT = "Grüße, 世界 🌍"


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def sha256(session, text):
    return session.call("sha256", {"text": text})["content"][0]["text"]


def status_number(pid, key):
    return int(re.search(rf"^{key}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])


def plugin_process(session):
    """The last in the line of processes that the launcher starts."""
    pid = session.process.pid
    while children := run(["pgrep", "-P", str(pid)]).stdout.split():
        pid = children[-1]
    assert "/app/plugin.so" in Path(f"/proc/{pid}/maps").read_text()
    return pid


@pytest.mark.parametrize("era", ["legacy", "modern", "auto"])
def test_official_clients_list_and_call_hash(era):
    revision, listed, called = official_client(era, HASH, [
        ["getServerVersion" if era == "legacy" else "getNegotiatedProtocolVersion"], ["listTools"],
        ["callTool", {"name": "sha256", "arguments": {"text": TEXT}}]])
    assert revision["name"] == "hash" if era == "legacy" else revision == "2026-07-28"
    assert [tool["name"] for tool in listed["tools"]] == ["sha256"]
    assert called["content"] == [{"type": "text", "text": digest(TEXT)}]


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_official_clients_accept_every_kind_of_result(host, era):
    plugin = host.library("showcase", BUILD / "tests/showcase.so")
    results = official_client(era, launcher("disconnected", plugin), [
        ["listTools"], ["listResources"], ["listResourceTemplates"], ["listPrompts"],
        *(["callTool", {"name": "media", "arguments": {"type": kind}}]
          for kind in ("image/png", "audio/wav", "application/pdf")),
        ["callTool", {"name": "noisy"}], ["readResource", {"uri": "show://logo"}],
        ["callTool", {"name": "fail"}],
        ["callTool", {"name": "describe", "arguments": {"count": 2, "colour": "grün"}}],
        ["readResource", {"uri": "show://people/Zo%C3%AB"}],
        ["getPrompt", {"name": "review", "arguments": {"code": TEXT}}]])
    assert [result for result in results if "error" in result] == []
    failed, described, read, prompt = results[-4:]
    assert failed["isError"]
    assert described["structuredContent"]["colour"] == "grün"
    assert read["contents"][0]["text"] == "Zoë|"
    assert TEXT in prompt["messages"][0]["content"]["text"]


def test_every_byte_of_the_text_is_hashed():
    with Session(HASH, modern=True) as session:
        for text in ("", "abc", "before\0after"):
            assert sha256(session, text) == digest(text)


def test_hash_offers_nothing_but_tools():
    with Session(HASH) as session:
        assert session.initialize()["capabilities"] == {"tools": {}}
        assert session.request("prompts/list")["error"]["code"] == -32601


def test_a_line_of_nearly_64_mib_is_served_and_its_memory_given_back():
    text = "x" * (64 * 1024 * 1024 - 1000)
    with Session(HASH, modern=True) as session:
        assert sha256(session, text) == digest(text)
        pid = plugin_process(session)
        wait_until(lambda: status_number(pid, "RssAnon") < 2048, "the heap to shrink")


def test_an_idle_plugin_is_one_thread_asleep_in_read():
    number = run(["cc", "-E", "-P", "-include", "sys/syscall.h", "-"], input="SYS_read",
                 check=True).stdout.split()[-1]
    with Session(HASH) as session:
        session.initialize()
        pid = plugin_process(session)
        wait_until(lambda: Path(f"/proc/{pid}/syscall").read_text().split()[0] == number, "read")
        assert status_number(pid, "Threads") == 1


@pytest.mark.parametrize("example", ["hash", "weather", "finance"])
def test_an_example_exports_only_its_entry_point(example):
    symbols = run(["nm", "-Dj", "--defined-only", paths.DATA / f"examples/{example}.so"])
    assert symbols.stdout.split() == ["mcp_main"]


def test_the_sdk_defines_only_the_names_of_its_header():
    symbols = run(["nm", "-gj", "--defined-only", paths.PREFIX / "lib/libmcp-plugin.a"], check=True)
    names = set(re.findall(r"^[\w.]+$", symbols.stdout, re.M))
    header = (paths.PREFIX / "include/mcp-plugin.h").read_text()
    assert "mcp_serve_on" in names and names <= set(re.findall(r"\b(mcp_\w+)\(", header))


def test_a_plugin_may_use_the_names_of_the_sdks_helpers_for_its_own(host):
    plugin = host.c_plugin("""
        #include <mcp-plugin.h>
        const char *buffer_add(void) { return "mine"; }
        int utf8_decode, clock_now_ms, rpc_parse;
        static void run(struct mcp_call *call) { mcp_text(call, "%s", buffer_add()); }
        static const struct mcp_tool tools[] = {{.name = "own", .run = run}, {0}};
        void mcp_main(void) { mcp_serve(&(struct mcp_server){.tools = tools}); }
        """, flags=["-lmcp-plugin", "-ljansson", "-Wl,-z,defs"])
    with Session(launcher("disconnected", plugin)) as session:
        session.initialize()
        assert session.call("own")["content"][0]["text"] == "mine"
