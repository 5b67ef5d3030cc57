"""Servers that were not written for the jail run in it unchanged, for an official client."""

from pathlib import Path

import pytest

from support import launcher, official_client, paths, python_with_mcp, run

HERE = Path(__file__).parent
TEXT = "Grüße, 世界 🌍"


def call(tool, **arguments):
    return ["callTool", {"name": tool, "arguments": arguments}]


def text_of(result):
    assert "content" in result and not result.get("isError"), result
    return result["content"][0]["text"]


def names(listed):
    return [tool["name"] for tool in listed["tools"]]


def node_server(host, name, arguments="", rest=""):
    host.manifest(name, f"""
[plugin]
profiles = disconnected, external
directory = {paths.NODE}
command = /usr/bin/node /app/node_modules/@modelcontextprotocol/server-{name}/dist/index.js \
{arguments}
{rest}
""")
    return name


def test_the_filesystem_server_works_in_its_grants_and_nowhere_else(host):
    workspace = host.folder(owner="mcp-disconnected")
    library = host.folder(owner="mcp-disconnected")
    host.write(library / "book.txt", "once upon a time")
    private = host.write(host.folder() / "private.txt", "not granted")
    # The server itself is told that it may use all of /, so only the jail refuses.
    plugin = node_server(host, "filesystem", "/", f"[write]\nwork = {workspace}:/workspace\n"
                                                  f"[read]\nbooks = {library}:/library")
    command = launcher("disconnected", plugin)
    _, written, moved, read, *refused = official_client("legacy", command, [
        ["listTools"],
        call("write_file", path="/workspace/draft.txt", content=TEXT),
        call("move_file", source="/workspace/draft.txt", destination="/workspace/größe.txt"),
        call("read_text_file", path="/library/book.txt"),
        call("write_file", path="/library/new.txt", content="x"),
        call("read_text_file", path=str(private))])
    assert text_of(written) and text_of(moved)
    assert (workspace / "größe.txt").read_text() == TEXT
    assert text_of(read) == "once upon a time"
    assert [result.get("isError") for result in refused] == [True, True]
    assert [path.name for path in library.iterdir()] == ["book.txt"]


def test_the_memory_server_remembers_between_launches_and_apart_for_each_instance(host):
    plugin = node_server(host, "memory",
                         rest="state = yes\n[env]\nMEMORY_FILE_PATH = /state/memory.jsonl")

    def ask(instance, step):
        command = launcher("disconnected", plugin, f"--instance={instance}")
        return official_client("legacy", command, [step])[0]["structuredContent"]["entities"]

    entity = {"name": "Zoë", "entityType": "person", "observations": [TEXT]}
    assert ask("ann", call("create_entities", entities=[entity])) == [entity]
    assert ask("ann", call("read_graph")) == [entity]
    assert ask("bob", call("read_graph")) == []


@pytest.mark.parametrize("era, profile", [("legacy", "disconnected"), ("auto", "external")])
def test_the_everything_server_serves_tools_resources_and_prompts(host, era, profile):
    plugin = node_server(host, "everything")
    echoed, image, environment, resources, prompt = official_client(
        era, launcher(profile, plugin), [
            call("echo", message=TEXT), call("get-tiny-image"), call("get-env"),
            ["listResources"], ["getPrompt", {"name": "simple-prompt"}]],
        env={"CALLERS_OWN": "private"})
    assert TEXT in text_of(echoed)
    assert "image" in [block["type"] for block in image["content"]]
    assert "PATH" in text_of(environment) and "CALLERS_OWN" not in text_of(environment)
    assert resources["resources"] and prompt["messages"]


def test_a_server_on_the_official_python_sdk_runs(host):
    python = python_with_mcp()
    host.copy(HERE / "python_server.py", host.folder(paths.PLUGINS / "snake") / "server.py")
    host.manifest("snake", f"""
        [plugin]
        profiles = disconnected
        command = {python} /app/server.py
        [read]
        python = {paths.PYTHON}
        """)
    listed, shouted = official_client("legacy", launcher("disconnected", "snake"), [
        ["listTools"], call("shout", text=TEXT)])
    assert names(listed) == ["shout"]
    assert text_of(shouted) == f"{TEXT.upper()} from mcp-disconnected"


def test_a_plugin_built_from_rust_runs_threads_and_survives_a_panic(host, tmp_path):
    run(["rustc", "--edition=2021", "--crate-type=cdylib", "-Cstrip=debuginfo", "-Dwarnings",
         "-o", tmp_path / "rust.so", HERE / "plugin.rs"], check=True)
    plugin = host.library("rust", tmp_path / "rust.so")
    listed, panicked, counted = official_client("legacy", launcher("disconnected", plugin), [
        ["listTools"], call("commonest", text=""), call("commonest", text="a世b世")])
    assert names(listed) == ["commonest"] and panicked["isError"] and text_of(counted) == "世"


def test_a_plugin_built_from_cpp_runs_threads_and_exceptions(host, tmp_path):
    flags = run(["pkg-config", "--cflags", "--libs", "mcp-plugin"], check=True).stdout.split()
    run(["g++", "-std=c++20", "-Wall", "-Werror", "-shared", "-fPIC", "-o", tmp_path / "cpp.so",
         HERE / "plugin.cpp", *flags], check=True)
    plugin = host.library("cpp", tmp_path / "cpp.so")
    listed, thrown, doubled = official_client("modern", launcher("disconnected", plugin), [
        ["listTools"], call("double", text=""), call("double", text=TEXT)])
    assert names(listed) == ["double"] and text_of(doubled) == TEXT * 2
    assert thrown["isError"] and thrown["content"][0]["text"] == "nothing to double"
