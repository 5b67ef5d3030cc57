"""An upgrade names the files whose behaviour changes, and the commands that settle them."""

import json
import re

from installed import LAST_RELEASE, call, install_sh, needs_release
from support import CALLER, paths, run, switchboard

HEADING = "These files now behave differently"


def rules_of(plugin):
    done = switchboard("explain", f"--plugin={plugin}", "--profile=local", "--json", check=True)
    return json.loads(done.stdout)["tools"]


@needs_release
def test_the_printed_commands_settle_an_upgrade_and_a_new_installation_prints_none(host):
    host.callback(lambda: assert_silent(install_sh(f"--caller={CALLER}")))
    install_sh("--purge")
    host.preserve(paths.PLUGINS)
    host.callback(install_sh, "--purge")
    install_sh(f"--caller={CALLER}", source=LAST_RELEASE)
    for name, flags in {
        "pinned": [], "unbound": ["--tools=pin=no"], "plain": ["--tools=deny=md5*"],
        "capitals": ["--tools=deny=SHA*, md5", "--argument=ours=Sha1 text 'a b' \"it's\""],
        "regex": ["--tools=deny=sha_.*", "--tools=allow=`sha256`", "--argument=x=^Md5$ text a"],
    }.items():
        switchboard("plugin", "add", name, paths.PLUGINS / "hash.so", "--profile=local", *flags,
                    check=True)
    switchboard("plugin", "add", "bare", paths.PLUGINS / "hash.so", check=True)
    for name in ("pinned", "unbound", "bare"):
        switchboard("tools", "pin", name, check=True)

    printed = install_sh().stdout
    commands = dict(re.findall(r"/(\w+\.\w+): .*; run: (.*)", printed))
    assert HEADING in printed
    assert set(commands) == {"pinned.ini", "capitals.ini", "regex.ini", "bare.json"}
    again = switchboard("check", "--upgrade")
    assert again.returncode == 1 and again.stdout in printed
    assert_silent(install_sh())

    for command in commands.values():
        run(["sh", "-c", command], check=True)
    assert "nothing is left" in switchboard("check", "--upgrade", check=True).stdout
    assert rules_of("capitals")["deny"] == ["sha*", "md5"]
    assert rules_of("capitals")["arguments"][0]["values"] == ["a b", "it's"]
    assert (rules_of("regex")["allow"], rules_of("regex")["deny"]) == (["sha256"], ["sha_*"])
    for name in ("pinned", "regex", "bare"):
        assert call("local", name, "sha256", '{"text": ""}').returncode == 0


def assert_silent(done):
    assert HEADING not in done.stdout + done.stderr
