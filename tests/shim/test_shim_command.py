"""chatserver-shim against real plugins, and against misbehaving ones in real jails."""

import hashlib
import json
import re

import pytest
from bench.probes import jail_processes
from support import CALLER, OUTSIDER, ROOT, paths, run, wait_until
from support.sanitizers import IS_SANITIZED

PUPPET = ROOT / "tests/shim/fixtures/puppet.py"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def shim(action, plugin, *words, profile="disconnected", user=CALLER, prefix=(), **options):
    words = [word if isinstance(word, str) else json.dumps(word) for word in words]
    return run([*prefix, "chatserver-shim", action, f"--profile={profile}", f"--plugin={plugin}",
                *words], user=user, **options)


def provoke(plugin, *words, seconds, **options):
    """Calls a tool in 200 MiB of memory, with more time if a busy machine delays the start."""
    done = shim("call", plugin, f"--timeout={seconds}", *words,
                prefix=[] if IS_SANITIZED else ["prlimit", f"--data={200 << 20}"], **options)
    if "no answer to the handshake" in done.stderr and seconds < 20:
        return provoke(plugin, *words, seconds=seconds * 3, **options)
    return done


@pytest.fixture(scope="module")
def puppet(module_host):
    return module_host.python_plugin(PUPPET.read_text())


@pytest.fixture(scope="module")
def everything(module_host):
    module_host.manifest("everything", f"""
        [plugin]
        profiles = disconnected
        directory = {paths.NODE}
        command = /usr/bin/node /app/node_modules/@modelcontextprotocol/server-everything/dist/index.js
        """)  # noqa: E501
    return "everything"


def test_list_shows_each_tool_with_its_arguments():
    assert shim("list", "hash", check=True).stdout.startswith("sha256(text: string)\n    The SHA")


def test_a_large_argument_with_non_ascii_text_arrives_through_stdin():
    text = "größe 😀\n" * 200_000
    done = shim("call", "hash", "sha256", "-", input=json.dumps({"text": text}), check=True)
    assert done.stdout == hashlib.sha256(text.encode()).hexdigest() + "\n"


def test_results_are_utf8_in_any_locale(puppet):
    done = shim("call", puppet, "echo", {"text": "süß 日本 😀"}, env={"LANG": "C"})
    assert (done.returncode, done.stdout, done.stderr) == (0, "süß 日本 😀\n", "")


def test_an_error_result_is_printed_and_exits_1(puppet):
    result = {"isError": True, "content": [{"type": "text", "text": "no luck"}]}
    done = shim("call", puppet, "result", {"result": result})
    assert (done.returncode, done.stdout) == (1, "no luck\n")


def test_the_profile_may_be_left_out_when_the_manifest_names_one(host, puppet):
    plugin = host.python_plugin(PUPPET.read_text(), profiles="disconnected")
    done = run(["chatserver-shim", "list", f"--plugin={plugin}"], user=CALLER, check=True)
    assert done.stdout.startswith("tool0")
    done = run(["chatserver-shim", "list", f"--plugin={puppet}"], user=CALLER)
    assert done.returncode == 2 and f"give --profile: {puppet} may run under " in done.stderr


def test_banners_and_logs_on_stdout_are_passed_over(host):
    plugin = host.python_plugin("print('Server 1.0 is running')\n" + PUPPET.read_text())
    logs = '[INFO] working\n{"level": 30, "msg": "working"}\n42\n'
    done = shim("call", plugin, "chatter", {"text": logs})
    assert (done.returncode, done.stdout, done.stderr) == (0, "said\n", "")
    assert shim("call", plugin, "--verbose", "chatter", {"text": logs}).stderr == (
        "Server 1.0 is running\n" + logs)


def test_no_number_is_changed_on_the_way_in_or_out(puppet):
    numbers = "[0.1, 1.0, 1e400, -0, 18446744073709551617, 0.12345678901234567890123]"
    line = '{"jsonrpc": "2.0", "id": ID, "result": {"structuredContent": %s}}\n' % numbers
    assert shim("call", puppet, "raw", {"text": line}).stdout == numbers + "\n"
    result = {"a, \\\"b:": [2 ** 64 + 1, 0.1]}
    done = shim("call", puppet, "--json", "result", {"result": result})
    assert done.stdout == json.dumps(result) + "\n"


@pytest.mark.parametrize("trick, arguments, code", [
    ("result", {"result": {"isError": True, "content": [{"text": "bad token"}]}}, 1),
    ("unknown", {}, 3),
    ("exit", {}, 5),
])
def test_a_denied_host_is_shown_once_whatever_the_plugin_makes_of_it(host, trick, arguments, code):
    knock = """import subprocess
subprocess.run(["curl", "--silent", "https://other.example.com/"], stdin=subprocess.DEVNULL)
"""
    plugin = host.python_plugin(knock + PUPPET.read_text(), "[egress]\nhosts = api.example.com")
    done = shim("call", plugin, trick, arguments, profile="external")
    assert done.returncode == code and "denied other.example.com:443" in done.stderr
    assert done.stderr.count("denied") == 1


def test_a_result_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        done = shim("list", "hash", stdout=full)
    assert done.returncode == 8 and "No space left" in done.stderr


@pytest.mark.parametrize("words, part", [
    ([], "the action is"),
    (["list"], "give --plugin"),
    (["list", "--plugin=absent"], "give --profile: no manifest names one for absent"),
    (["list", "--plugin=../hash"], "name is 1 to 64"),
    (["list", "--profile=a", "--plugin=b", "extra"], "takes no operand"),
    (["call", "--profile=a", "--plugin=b"], "takes TOOL"),
    (["call", "--profile=a", "--plugin=b", "tool", "{text: 1}"], "JSON object"),
    (["call", "--profile=a", "--plugin=b", "tool", "[]"], "JSON object"),
    (["list", "--profile=a", "--profile=b"], "twice"),
    (["list", "--timeout=soon"], "give seconds"),
    (["list", "--timeout=0"], "give seconds"),
    (["list", "--timeout=nan"], "give seconds"),
    (["list", "--timeout"], "needs a value"),
    (["list", "--colour\x1b[2J"], "unknown option --colour\\x1b"),
    (["list", "--plugin=b", "--", "true"], "not both"),
])
def test_a_bad_command_line_gets_one_line_and_exits_2(words, part):
    done = run(["chatserver-shim", *words], user=CALLER)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert part in done.stderr


@pytest.mark.parametrize("plugin, options, code, part", [
    ("hash", {"profile": "nowhere"}, 125, "disconnected"),
    ("absent", {}, 127, "absent"),
    ("../hash", {}, 125, "name"),
    ("hash", {"user": OUTSIDER}, 125, "mcp-callers"),
])
def test_a_refusal_keeps_the_launchers_line_and_code(plugin, options, code, part):
    done = shim("list", plugin, **options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1)
    assert part in done.stderr


def test_a_file_that_is_no_library_exits_126(host):
    host.write(paths.PLUGINS / "junk.so", "junk")
    assert shim("list", "junk").returncode == 126


def test_a_lifetime_limit_is_not_a_crash_or_a_timeout(host):
    plugin = host.python_plugin(PUPPET.read_text(), "[limits]\nlifetime = 1s")
    done = shim("call", plugin, "silent")
    assert done.returncode == 6 and "lifetime limit" in done.stderr


def test_a_forbidden_system_call_is_not_a_crash(host):
    plugin = host.c_plugin("#include <sched.h>\nvoid mcp_main(void) { unshare(0); }")
    done = shim("list", plugin)
    assert done.returncode == 7 and "forbidden system call" in done.stderr


def test_a_crash_shows_the_end_of_stderr(puppet):
    done = shim("call", puppet, "exit", {"code": 125, "words": "early\n" * 5000 + "last words\n"})
    assert done.returncode == 5
    assert "exited with code 125" in done.stderr
    *_, plugins, launchers = done.stderr.splitlines()
    assert plugins == "    last words" and launchers.endswith("(exit code 125) [exited]")


def test_a_plugin_that_never_speaks_times_out(host):
    done = shim("list", host.shell_plugin("exec sleep 1000"), "--timeout=0.5")
    assert done.returncode == 124 and "no answer to the handshake within 0.5 s" in done.stderr
    wait_until(lambda: not jail_processes(), "the jail to go")


@pytest.mark.parametrize("trick, arguments, code, part", [
    ("silent", {}, 124, "no answer to tools/call"),
    ("flood", {}, 124, "no answer to tools/call"),
    ("flood_stderr", {}, 124, "no answer to tools/call"),
    ("flood_pings", {}, 4, "does not read the answers"),
    ("endless_line", {}, 4, "line of more than"),
    ("many_values", {}, 4, "values"),
    ("deep", {}, 4, "not JSON"),
    ("raw", {"text": "Listening on \xff\x1b[2J\n"}, 124, r"Listening on \xff\x1b[2J"),
    ("flood_banners", {}, 124, r"Listening on \xff\x1b[2J"),
    ("chatter", {"text": "no newline"}, 4, "logs belong on stderr): no newline{"),
    ("raw", {"text": '{"id": ID, "result": {}}\n'}, 4, "not a JSON-RPC message"),
    ("raw", {"text": '{"jsonrpc": "2.0", "id": ID, "result": 7}\n'}, 4, "not a JSON-RPC message"),
    ("raw", {"text": '{"jsonrpc": "2.0", "id": null, "error": {"code": -32700}}\n'}, 3, "-32700"),
    ("segfault", {}, 5, "SIGSEGV"),
    ("exit", {"code": 0}, 5, "exited with code 0"),
    ("unknown", {}, 3, "no such thing"),
])
def test_a_misbehaving_plugin_gives_a_clear_error_in_bounded_memory_and_output(
        puppet, trick, arguments, code, part):
    done = provoke(puppet, trick, arguments, seconds=0.5 if code == 124 else 50)
    assert (done.returncode, done.stdout) == (code, ""), done.stderr
    assert part in done.stderr and len(done.stderr) < 10_000 and not CONTROL.search(done.stderr)
    wait_until(lambda: not jail_processes(), "the jail to go")


def test_a_plugin_that_stops_reading_and_ignores_sigterm_is_gone_afterwards(host):
    plugin = host.shell_plugin("""
        trap '' TERM
        read -r probe
        echo '{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"]}}'
        exec sleep 1000
        """)
    done = provoke(plugin, "echo", "-", seconds=0.5, input=json.dumps({"text": "x" * 4_000_000}))
    assert done.returncode == 124 and "not reading its input" in done.stderr
    wait_until(lambda: not jail_processes(), "the jail to go")


def test_verbose_shows_progress_and_logs_but_not_all_of_a_flood(puppet):
    done = shim("call", puppet, "--verbose", "report", check=True)
    assert '"progress": 2' in done.stderr and "working" in done.stderr
    done = provoke(puppet, "--verbose", "flood_stderr", seconds=2)
    assert "the rest is not shown" in done.stderr and len(done.stderr) < 5 << 20
    assert not CONTROL.search(done.stderr)


def test_a_plugin_cannot_drive_the_terminal(puppet):
    text = "a\x1b]0;title\x07\x9b2J\rb\x00c\x7f\td\n"
    assert shim("call", puppet, "echo", {"text": text}).stdout == (
        "a\\x1b]0;title\\x07\\xc2\\x9b2J\\x0db\\x00c\\x7f\td\n")
    exact = shim("call", puppet, "--json", "echo", {"text": text}).stdout
    assert json.loads(exact)["content"][0]["text"] == text and not CONTROL.search(exact)


@pytest.mark.parametrize("character", "\u202e\u2066\u2028")
def test_a_plugin_cannot_turn_the_direction_of_writing(puppet, character):
    text = f"a{character}b"
    in_bytes = "a" + "".join(f"\\x{byte:02x}" for byte in character.encode()) + "b"
    in_json = json.dumps(text)[1:-1]
    as_written = text.encode().decode("latin-1")
    rejection = '{"jsonrpc": "2.0", "id": ID, "error": {"code": 1, "message": "%s"}}\n' % in_json
    log = '{"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": "%s"}}\n'
    for words, shown in [
        (["echo", {"text": text}], in_bytes),
        (["--json", "echo", {"text": text}], in_json),
        (["result", {"result": {"structuredContent": {text: 1}}}], in_json),
        (["raw", {"text": '{"jsonrpc": "2.0", "id": ID, "result": %s}\n' % as_written}], in_bytes),
        (["raw", {"text": rejection}], in_bytes),
        (["--verbose", "chatter", {"text": log % in_json}], in_json),
        (["exit", {"code": 1, "words": text}], in_bytes),
        (["--verbose", "exit", {"code": 1, "words": text}], in_bytes),
    ]:
        done = shim("call", puppet, *words)
        output = done.stdout + done.stderr
        assert shown in output and character not in output, words


def test_valid_json_that_jansson_would_refuse_is_accepted(puppet):
    content = r'[{"text": "\ud83d\ude00 \ud83d \\ud83d \ude00", "size": 99999999999999999999}]'
    line = f'\r\n{{"jsonrpc": "2.0", "id": ID, "result": {{"content": {content}}}}}\r\n'
    assert shim("call", puppet, "raw", {"text": line}).stdout == "😀 \ufffd \\ud83d \ufffd\n"


@pytest.mark.parametrize("words, part", [
    (["list"], "get-sum(a: number, b: number)\n"),
    (["call", "echo", {"message": "grüß 😀"}], "Echo: grüß 😀\n"),
    (["call", "get-tiny-image"], "\n[image image/png]\n"),
    (["resources"], "demo://resource/static/document/architecture.md\n"),
    (["read", "demo://resource/dynamic/text/1"], "Resource 1"),
    (["prompts"], "args-prompt(city, state?)\n"),
    (["prompt", "args-prompt", {"city": "Zürich"}], "user: What's weather in Zürich"),
])
def test_the_official_everything_server_is_understood(everything, words, part):
    assert part in shim(words[0], everything, *words[1:], check=True).stdout


def test_the_everything_servers_progress_and_errors_are_reported(everything):
    done = shim("call", everything, "--verbose", "trigger-long-running-operation",
                {"duration": 0.2, "steps": 2}, check=True)
    assert done.stderr.count("progress: ") == 2
    assert shim("call", everything, "no-such-tool").returncode == 1
