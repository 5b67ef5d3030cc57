"""plugin set, and commands that are repeated or killed."""

import os
import signal

import pytest
from admin_support import add_script, claim, listing, refusal, script_folder, snapshot
from support import CALLER, launch, paths, run, switchboard

PROFILE = "disconnected"
HASH = paths.PLUGINS / "hash.so"
TYPED = """\
; Ours.
[plugin]
profiles = disconnected   ; no network
command = /bin/sh -c 'echo $GREETING'

[ENV]
greeting = hello ; a remark
[write]
notes = /srv/typed:/files
notes.per_instance = yes
[egress]
hosts = a.example.com
"""


def manifest(name):
    return paths.MANIFESTS / f"{name}.ini"


def set_plugin(name, *flags):
    return switchboard("plugin", "set", name, *flags, check=True).stdout


@pytest.mark.parametrize("mark, ending", [("", "\n"), ("\ufeff", "\r\n")])
def test_set_changes_what_is_named_and_keeps_every_other_byte(host, mark, ending):
    def saved(text):
        return (mark + text.replace("\n", ending)).encode()

    host.folder("/srv/typed", owner="mcp-local")
    host.write(manifest("typed"), saved(TYPED), mode=0o640)
    flags = ["--profile=local", "--env=GREETING=good day", "--host=b.example.com",
             "--limit=memory=1G"]
    said = set_plugin("typed", *flags)

    assert manifest("typed").read_bytes() == saved(
        TYPED.replace("disconnected", "local").replace("hello", "good day")
        .replace("a.example.com", "a.example.com, b.example.com") + "\n[limits]\nmemory = 1G\n")
    assert manifest("typed").stat().st_mode & 0o777 == 0o640
    assert "Added limits.memory = 1G\n" in said and "good day" not in said
    assert launch("local", "typed", "--instance=a").stdout == "good day\n"
    before = manifest("typed").stat().st_ino
    assert set_plugin("typed", *flags).startswith("Nothing changed")
    assert manifest("typed").stat().st_ino == before


def test_a_grant_replaces_the_one_at_its_place_and_unset_comes_first(host):
    host.write(manifest("typed"), TYPED)
    set_plugin("typed", "--read=/srv/typed:/files/", "--read=/opt", "--host=c.example.com",
               "--unset=egress.hosts", "--unset=env.GREETING", "--unset=limits.memory")
    text = manifest("typed").read_text()
    assert "[write]\n[egress]\nhosts = c.example.com\n" in text and "greeting" not in text
    assert text.endswith(
        "[read]\nnotes = /srv/typed:/files/\nnotes.per_instance = yes\nread1 = /opt\n")
    set_plugin("typed", "--unset=read.notes", "--unset=egress")
    assert "notes" not in manifest("typed").read_text()
    assert listing("explain", "--plugin=typed")["egress"] is None


@pytest.mark.parametrize("flags, words", [
    (["--unset=limits.memroy"], "--unset=limits.memory?"),
    (["--unset=plugin.profiles"], "must name its profiles"),
    (["--limit=memory=much", "--state"], "memory"),
    (["--profile=absent"], "absent"),
    (["--as-owner=/nowhere"], "no grant has the path"),
    (["--description=a\n[write]\nall = /"], "cannot be written"),
    (["--npm=tiny", "--state"], "does not run files from"),
    (["--pin"], "needs a library"),
])
def test_a_wrong_setting_changes_nothing(host, flags, words):
    host.write(manifest("typed"), TYPED)
    before = snapshot()
    assert words in refusal("plugin", "set", "typed", *flags)
    assert snapshot() == before


def test_set_and_add_write_the_same_for_every_flag(host):
    folder = host.folder(owner=CALLER)
    flags = [f"--profile={PROFILE}", f"--caller={CALLER}", "--description=Sums; of text",
             "--workdir=/tmp", "--env=A=1", "--pass-env=B", "--require-env=C", "--state",
             "--exclusive", "--read=/srv", f"--write={folder}:/files", "--socket=/run/none",
             "--as-owner=/files", f"--per-instance={folder}/", "--limit=tasks=50",
             "--host=a.example.com", "--credential=D=a.example.com", "--credential=D.prefix=sk_",
             "--tools=deny=md5*, crc", "--argument=ours=hash text 'a b' c", "--pin"]
    switchboard("plugin", "add", claim(host, "whole"), HASH, check=True)
    assert "--profile" in refusal("plugin", "set", "whole", "--state")
    set_plugin("whole", *flags)
    lines = manifest("whole").read_text().splitlines()
    assert {"exclusive = yes", "require_env = C", "write1.as = owner", "write1.per_instance = yes",
            "deny = md5*, crc", "ours = hash text 'a b' c"} <= set(lines)
    done = switchboard("plugin", "add", "whole", HASH, *flags, check=True)
    assert done.stdout.startswith("Nothing changed")


def test_a_repeated_add_changes_nothing_until_something_differs(host):
    folder = script_folder(host, "echo one")
    (folder / "link").symlink_to("main")
    command = ["plugin", "add", claim(host, "again"), folder, f"--profile={PROFILE}", "--",
               "/bin/sh", "/app/main"]
    switchboard(*command, check=True)
    manifest("again").write_text("; my remark\n" + manifest("again").read_text())
    for change in (lambda: (folder / "main").write_text("echo two"),
                   lambda: (folder / "main").chmod(0o755), lambda: (folder / "link").unlink()):
        before = snapshot()
        assert switchboard(*command, check=True).stdout.startswith("Nothing changed")
        assert snapshot() == before
        change()
        assert switchboard(*command, check=True).stdout.startswith("Replaced")
    assert launch(PROFILE, "again").stdout == "two\n"
    assert "plugin set" in refusal(*command, "more")


def test_a_repeated_profile_add_changes_nothing_but_mends_missing_rules(host):
    host.callback(run, ["userdel", "mcp-again"])
    host.callback(switchboard, "profile", "remove", "again")
    command = ["profile", "add", "again", "--network=external", "--ports=443"]
    switchboard(*command, check=True)
    assert switchboard(*command, check=True).stdout.startswith("Nothing changed")
    switchboard("firewall", "remove", check=True)
    assert switchboard(*command, check=True).stdout.startswith("Applied")
    assert switchboard("firewall", "show").stdout.endswith("# Status: live\n")
    assert "something else" in refusal(*command, "--ports=80")


@pytest.mark.parametrize("flags", [
    ["--", "/bin/echo", "postgresql://app:hunter2@db/app"],
    ["--", "/bin/echo", "--password", "hunter2"],
    ["--env=DB_PASSWORD=hunter2", "--", "/bin/sh", "-c", "env"],
    ["--", "/bin/sh", "-c", "API_KEY=hunter2 env"],
    ["--", "/bin/sh", "-ec", "cd /tmp; echo -u 'app:hunter2'"],
])
@pytest.mark.parametrize("verb", ["add", "set"])
def test_a_password_among_the_arguments_is_closed_to_other_users(host, verb, flags):
    name = add_script(host, "told", "true") if verb == "set" else claim(host, "told")
    assert verb == "add" or run(["cat", manifest(name)], user=CALLER).returncode == 0
    done = switchboard("plugin", verb, name, f"--profile={PROFILE}", *flags, check=True)
    assert "only root and the gateway may read" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr
    set_plugin(name, "--state")

    assert "hunter2" in launch(PROFILE, name).stdout
    assert "hunter2" not in switchboard("plugin", "list", check=True).stdout
    for command in (["cat", manifest(name)], ["switchboard", "plugin", "list", "--json"],
                    ["switchboard", "explain", f"--plugin={name}"]):
        seen = run(command, user=CALLER)
        assert "hunter2" not in seen.stdout + seen.stderr


def holders(secret):
    return run(["grep", "-rlF", secret, paths.POLICY, paths.PLUGINS, paths.VARIABLE]).stdout.split()


@pytest.mark.parametrize("command, typed, is_kept", [
    ("secret set killed SECOND", "secret-to-keep", True),
    ("secret remove killed OTHER", "", True),
    ("plugin set killed --state", "", True),
    ("plugin remove killed --purge", "", False),
])
def test_the_rerun_of_a_killed_command_leaves_no_secret_behind(host, command, typed, is_kept):
    kills = 0
    for call, number in [("rename", 1), ("rename", 2), ("renameat2", 1), ("unlink", 1),
                         ("fsync", 1)]:
        switchboard("plugin", "add", claim(host, "killed"), f"--profile={PROFILE}", "--replace",
                    "--env=PASSWORD=secret-in-manifest", "--", "/bin/true", check=True)
        secrets = paths.SECRETS / "killed.env"
        with open(os.open(secrets, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write("TOKEN=secret-to-keep\nOTHER=more\n")
        done = run(["strace", "-o", "/dev/null", f"--inject=/^{call}(at)?$:signal=KILL:"
                    f"when={number}", "switchboard", *command.split()], input=typed)
        kills += done.returncode == -signal.SIGKILL
        switchboard(*command.split(), input=typed)
        assert holders("secret-to-keep") == [str(secrets)] * is_kept, call
        assert holders("secret-in-manifest") == [str(manifest("killed"))] * is_kept, call
    assert kills >= 2


def test_a_rule_that_set_adds_binds_the_next_call_and_the_record_names_it(host):
    def call():
        return run(["chatserver-shim", "call", "--plugin=ruled", "sha256", '{"text": "a"}'],
                   user=CALLER).returncode

    switchboard("plugin", "add", claim(host, "ruled"), HASH, f"--profile={PROFILE}",
                "--tools=allow=sha256", check=True)
    assert call() == 0
    set_plugin("ruled", "--tools=deny=sha*")
    assert call() != 0
    [line] = switchboard("log", "ruled", "--tool=sha256", "--verdict=refused").stdout.splitlines()
    assert f"caller={CALLER} " in line and line.endswith("rule=deny")


def test_a_script_without_a_secret_leaves_the_manifest_open(host):
    name = claim(host, "script")
    script = 'cd /tmp && MODE=quiet exec "$HOME/server" --stdio 2>/dev/null'
    done = switchboard("plugin", "add", name, f"--profile={PROFILE}", "--", "/bin/sh", "-c", script,
                       check=True)
    assert "secret" not in done.stderr
    assert "MODE=quiet" in switchboard("plugin", "list", user=CALLER, check=True).stdout
