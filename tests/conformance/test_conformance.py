"""MCP's official conformance suite, against an SDK plugin in a jail behind the gateway."""

import json
import os
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from support import BUILD, paths
from support.gateway import Gateway, add_client
from support.listener import accepting

FOLDER = BUILD / "tests/conformance"

# A release of the suite, the protocol version that it speaks, the plugin, and the port that it is
# given. The last run shows that the suite can fail.
RUNS = {
    "0.1 in the older era": ("legacy", "2025-11-25", "conformance", 8712),
    "0.2 in the older era": ("modern", "2025-11-25", "conformance", 8713),
    "0.2 in the newer era": ("modern", "2026-07-28", "conformance", 8714),
    "another plugin": ("modern", "2026-07-28", "hash", 8715),
}


@pytest.fixture(scope="module")
def node():
    link = BUILD / "tests/newnode"
    if not link.is_symlink():
        pytest.skip("the suite's Node comes from conda-forge, and micromamba is not installed")
    return paths.CACHE / Path(os.readlink(link)).name / "bin/node"


def copy(source, target, change=lambda chunk: chunk):
    try:
        while chunk := source.recv(65536):
            target.sendall(change(chunk))
        target.shutdown(socket.SHUT_WR)
    except OSError:
        pass  # the suite drops connections on purpose


def forward_with_key(port, key):
    """The suite takes only a URL, so this adds the key to each request, and changes no more."""
    line_end = b" HTTP/1.1\r\n"
    header = f"Authorization: Bearer {key}\r\n".encode()

    def serve(client):
        with socket.create_connection(("127.0.0.1", port)) as gateway:
            for each in (client, gateway):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=copy, args=(gateway, client), daemon=True)
            answers.start()
            copy(client, gateway, lambda chunk: chunk.replace(line_end, line_end + header))
            answers.join()

    return serve


def open_front(host, gateway, plugin, port):
    """Returns the URL at which the suite is a client of its own, with a jail of its own."""
    key = add_client(host, f"suite-{port}", f"--plugin={plugin}:disconnected", "--one-user")
    front = accepting(socket.create_server(("127.0.0.1", port)),
                      forward_with_key(gateway.port, key))
    host.callback(front.close)
    return f"http://127.0.0.1:{port}/mcp/{plugin}"


@pytest.fixture(scope="module")
def suites(node, module_host):
    """Starts all runs at once, since they mostly wait."""
    origins = ", ".join(f"http://127.0.0.1:{port}" for *_, port in RUNS.values())
    module_host.library("conformance", FOLDER / "plugin.so")
    gateway = Gateway(module_host, f"origins = {origins}")
    urls = {name: open_front(module_host, gateway, *row[2:]) for name, row in RUNS.items()}
    started = {}
    for name, (release, version, plugin, _) in RUNS.items():
        results = module_host.folder()
        chosen = "--suite=all" if plugin == "conformance" else "--scenario=tools-call-image"
        started[name] = results, module_host.spawn(
            [node, FOLDER / f"node_modules/conformance-{release}/dist/index.js", "server", "--url",
             urls[name], "--spec-version", version, "-o", results, chosen],
            stdout=subprocess.DEVNULL, stderr=None)
    return started


def finish(results, process):
    """The exit code, and the checks of each scenario."""
    return process.wait(200), {path.parent.name: json.loads(path.read_text())
                               for path in results.glob("*/checks.json")}


def faults_in(scenarios):
    return [f"{name}: {check['status']} {check['id']}: {check.get('errorMessage')}"
            for name, checks in scenarios.items() for check in checks
            if check["status"] not in ("SUCCESS", "INFO")]


@pytest.mark.parametrize("name, count", zip(RUNS, [32, 33, 40]))
def test_every_scenario_passes_with_no_check_skipped(suites, name, count):
    code, scenarios = finish(*suites[name])
    assert not faults_in(scenarios), "\n".join(faults_in(scenarios))
    assert (code, len(scenarios)) == (0, count)


def test_a_plugin_that_lacks_a_tool_fails_its_scenario(suites):
    code, scenarios = finish(*suites["another plugin"])
    assert code == 1 and "Unknown tool" in "".join(faults_in(scenarios))
