"""[env], pass_env and secrets."""

from pathlib import Path

import pytest
from support import CALLER, launch, launcher, paths, switchboard
from support.jails import family, output, refusal

SECRET = "s3cr3t-value"


def environment(host, manifest="", secrets=None, **options):
    host.manifest("env", f"[plugin]\nprofiles = local\ncommand = /usr/bin/env -0\n{manifest}")
    if secrets is not None:
        host.secrets("env", secrets)
    done = launch("local", "env", **options)
    return dict(item.split("=", 1) for item in output(done).split("\0")[:-1])


def test_the_manifest_gives_variables_in_capitals(host):
    found = environment(host, "[env]\nLedger_Currency = €\nEMPTY =\nURL = a://b/c#d;e=f\nLANG = pt"
                              "\n[limits]\nmemory = none\ncpu = none")
    assert found == {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "TMPDIR": "/tmp",
                     "LANG": "pt", "LEDGER_CURRENCY": "€", "EMPTY": "", "URL": "a://b/c#d;e=f"}


def test_only_listed_variables_come_from_the_caller(host):
    given = {"TZ": "Europe/Oslo", "TZX": "no", "lower": "two\nlines", "OTHER": "no", "LANG": "nb"}
    found = environment(host, "pass_env = TZ, lower, UNSET, KEPT\n[env]\nTZ = UTC\nKEPT = 1",
                        env=given)
    assert {name: found.get(name) for name in [*given, "UNSET", "KEPT"]} == {
        "TZ": "Europe/Oslo", "TZX": None, "lower": "two\nlines", "OTHER": None, "LANG": "C.UTF-8",
        "UNSET": None, "KEPT": "1"}


def test_a_secrets_file_is_read_as_people_write_it(host):
    found = environment(host, secrets=(
        "\ufeff# tokens\r\n\r\nexport A=1\r\n  B =\xa0two words\xa0# why\r\nC='it #is \\n'\r\n"
        'D="x\\ny \\"q\\" \\d" # why\r\nE=a#b;c=$d\r\nF=\r\nlower=é\r\nexport\tG=#g\r\nexport=h'))
    assert [found[name] for name in [*"ABCDEFG", "lower", "export"]] == [
        "1", "two words", "it #is \\n", 'x\ny "q" \\d', "a#b;c=$d", "", "#g", "é", "h"]


@pytest.mark.parametrize("text", [
    f"A=1\n{SECRET}\n", f"A=1\nB='{SECRET}\n", f"A=1\nB='a'{SECRET}\n", f"A=1\n{SECRET}==\n",
    f"A={SECRET}\nA={SECRET}\n", f"A=1\nB={SECRET}\x01\n", f"A=1\nB= #{SECRET}\n",
    f"A=1\nB={SECRET * 2000}\n", f"A=1\nB=x #{SECRET}\n",
], ids=lambda text: repr(text[:24]))
def test_no_error_quotes_a_secrets_file(host, syslog, text):
    name = host.shell_plugin("true")
    host.secrets(name, text)
    line = refusal(launch("local", name))
    checked = switchboard("check")
    assert f"{name}.env:2: " in line and checked.returncode != 0
    assert "s3cr3t" not in line + syslog.wait_for("refusal") + checked.stdout + checked.stderr


def test_a_secrets_file_that_others_can_read_is_refused(host):
    name = host.shell_plugin("true")
    host.secrets(name, "A=1\n").chmod(0o640)
    assert "chmod 600" in refusal(launch("local", name))


def test_a_bare_library_gets_no_secret(host):
    name = host.c_plugin('#include <stdlib.h>\nvoid mcp_main(void) { exit(!!getenv("TOKEN")); }')
    host.secrets(name, f"TOKEN={SECRET}\n")
    assert launch("external", name).returncode == 0
    host.manifest(name, "[plugin]\nprofiles = external\n")
    assert launch("external", name).returncode == 1


def test_a_secret_shows_in_no_process_list_log_or_verbose_line(host, syslog):
    name = host.shell_plugin('echo "$TOKEN $MINE"; read -r _', "pass_env = MINE")
    host.secrets(name, f"TOKEN={SECRET}\n")
    started = host.spawn(launcher("local", name, "--verbose"), user=CALLER, env={"MINE": SECRET})
    assert started.stdout.readline() == f"{SECRET} {SECRET}\n"
    *ours, plugin = family(started.pid)
    shown = [f"/proc/{pid}/{part}" for pid in ours for part in ("cmdline", "environ")]
    assert not any(SECRET in Path(path).read_text() for path in [*shown, f"/proc/{plugin}/cmdline"])
    supervisor, *others = (
        [link for link in Path(f"/proc/{pid}/fd").iterdir()
         if any(part in str(link.readlink()) for part in ("memfd", str(paths.POLICY)))]
        for pid in ours)
    assert not any(others)
    # By these copies, a command finds the jails that have a right which it takes away.
    policy = [paths.PROFILES / "local.ini", paths.MANIFESTS / f"{name}.ini"]
    assert sorted(map(Path.read_text, supervisor)) == sorted(map(Path.read_text, policy))
    _, verbose = started.communicate("\n")
    syslog.wait_for("exit")
    assert "variable TOKEN" in verbose and SECRET not in verbose + "".join(syslog.messages)
