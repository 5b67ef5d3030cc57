"""The official clients and the reference servers, with the guard between them."""

import guard_support
import pytest
from guard_support import PINS, Listing, names, recorded, tool
from support import Session, launcher, official_client, paths, switchboard


def call(name, **arguments):
    return ["callTool", {"name": name, "arguments": arguments}]


def pinned_server(host, server, arguments, rules):
    name = f"guarded-{server}"
    host.manifest(name, f"[plugin]\nprofiles = disconnected\ndirectory = {paths.NODE}\n"
                        "command = /usr/bin/node /app/node_modules/@modelcontextprotocol/"
                        f"server-{server}/dist/index.js {arguments}\n{rules}")
    host.preserve(PINS / f"{name}.json")
    switchboard("tools", "pin", name, check=True)
    return name


def test_the_filesystem_server_is_read_only_though_its_grant_is_not(host):
    work = host.folder(owner="mcp-disconnected")
    for name in ("open.txt", "closed.md"):
        host.write(work / name, f"in {name}")
    plugin = pinned_server(host, "filesystem", "/work", f"[write]\nw = {work}:/work\n[tools]\n"
                           "read_only = yes\n[arguments]\ntexts = read_text_file path *.txt")
    listed, read, closed, written = official_client("legacy", launcher("disconnected", plugin), [
        ["listTools"], call("read_text_file", path="/work/open.txt"),
        call("read_text_file", path="/work/closed.md"),
        call("write_file", path="/work/new.txt", content="x")])
    assert "list_directory" in names(listed)
    assert not {"write_file", "edit_file", "move_file", "create_directory"} & set(names(listed))
    assert read["content"][0]["text"] == "in open.txt"
    assert "'texts' under [arguments]" in closed["error"]["message"]
    assert "read_only" in written["error"]["message"] and not (work / "new.txt").exists()
    assert recorded(plugin, "withheld") == recorded(plugin, "blocked") == []


def test_the_everything_server_keeps_all_that_no_rule_takes(host):
    plugin = pinned_server(host, "everything", "stdio",
                           "[tools]\npin = yes\ndeny = get-env\nwithhold = resources")
    added, listed, capabilities, instructions, prompts, denied, image = official_client(
        "auto", launcher("disconnected", plugin), [
            call("get-sum", a=1.5, b=2), ["listTools"], ["getServerCapabilities"],
            ["getInstructions"], ["listPrompts"], call("get-env"), call("get-tiny-image")])
    assert "3.5" in added["content"][0]["text"] and "get-env" not in names(listed)
    assert "prompts" in capabilities and "resources" not in capabilities
    assert instructions and prompts["prompts"] and image["content"][1]["type"] == "image"
    assert denied["error"]["code"] == -32602 and "deny = get-env" in denied["error"]["message"]
    assert recorded(plugin, "withheld") == []
    assert "trigger-sampling-request" in (PINS / f"{plugin}.json").read_text()


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_an_official_client_gets_the_c_example_and_a_refusal(host, era):
    plugin = host.library("guarded-hash", paths.PLUGINS / "hash.so")
    host.manifest(plugin, "[plugin]\nprofiles = disconnected\n[tools]\npin = yes\n"
                          "[arguments]\nshort = sha256 text a*")
    host.preserve(PINS / f"{plugin}.json")
    switchboard("tools", "pin", plugin, check=True)
    hashed, refused, listed = official_client(era, launcher("disconnected", plugin), [
        call("sha256", text="abc"), call("sha256", text="xyz"), ["listTools"]])
    assert "ba7816bf" in hashed["content"][0]["text"] and names(listed) == ["sha256"]
    assert "'short' under [arguments]" in refused["error"]["message"]


def test_the_modern_client_pages_past_a_page_that_was_emptied(host):
    plugin = Listing(host, "[tools]\ndeny = b*", [tool(name) for name in "a b1 b2 b3 c".split()])
    listed, refused = official_client("modern", plugin.command, [["listTools"], call("b2")])
    assert names(listed) == ["a", "c"] and "deny = b*" in refused["error"]["message"]


def test_the_memory_server_keeps_every_parallel_write_under_its_recipes_rules(host):
    recipe = (paths.DATA / "recipes/memory.ini").read_text()
    plugin = pinned_server(host, "memory", "", "state = yes\n" + recipe[recipe.index("[tools]"):])
    host.callback(switchboard, "state", "remove", plugin)
    with Session(launcher("disconnected", plugin)) as session:
        session.initialize()
        for number in range(30):
            entity = {"name": f"e{number}", "entityType": "test", "observations": []}
            session.send(guard_support.call(f"w{number}", "create_entities", entities=[entity]))
        assert all("result" in session.receive() for _ in range(30))
        graph = session.result("tools/call", {"name": "read_graph", "arguments": {}})
    assert len(graph["structuredContent"]["entities"]) == 30
