"""check."""

import pytest

from admin_support import add_script, findings
from support import CALLER, paths, run, switchboard


def errors(**options):
    return findings("check", "error", **options)


def test_a_fresh_installation_is_valid_for_root_and_for_others():
    assert errors() == errors(user=CALLER) == []
    assert any("secrets were not checked" in line
               for line in findings("check", "warning", user=CALLER))


@pytest.mark.parametrize("text, line, typed, hint", [
    ("[plugin]\nProfile = local", 2, "Profile", "did you mean 'profiles'?"),
    ("[plugin]\nprofiles = local\npass-env = TZ", 3, "pass-env", "did you mean 'pass_env'?"),
    ("[plugin]\nprofiles = local\n[Limit]", 3, "Limit", "did you mean [limits]?"),
    ("[plugin]\nprofiles = local\n[environment]", 3, "environment", "did you mean [env]?"),
    ("[plugin]\nprofiles = local\nmemory = 1G", 3, "memory", "it belongs under [limits]"),
    ("[plugin]\nprofiles = local\n[network]", 3, "network", "it belongs in a profile"),
    ("[plugin]\nprofiles = local\n[limits]\nram = 1G", 4, "ram", "did you mean 'memory'?"),
    ("[plugin]\nprofiles = local\n[egress]\nzebra = 1", 4, "zebra", "use one of hosts"),
    ("[plugin]\nprofiles = local\nstate = yse", 3, "yse", "did you mean 'yes'?"),
    ("[plugin]\nprofiles = extrenal", 2, "extrenal", "did you mean 'external'?"),
])
def test_a_slip_in_a_manifest_is_shown_with_the_likely_intent(host, text, line, typed, hint):
    path = host.manifest("hash", text)
    [error] = errors()
    assert error.startswith(f"{path}:{line}: ") and typed in error and error.endswith(hint)
    assert "switchboard check" not in error


def test_every_mistake_of_every_file_is_reported_in_one_run(host):
    profile = host.profile("slips", """\
        [profile]
        usr = mcp-slips
        network = externl
        [limts]
        memory = 1Q
        cpu = many
        """, apply=False)
    manifest = host.manifest("hash", "[plugin]\nprofiles = local\nstate = no\nstate = no\nzzz = 1")
    secrets = host.secrets("weather", "A=1\ns3cret\n")
    host.manifest("absent", "[plugin]\nprofiles = local\n")
    found = errors()
    assert sorted(error.split(": ")[0] for error in found) == sorted([
        *[f"{profile}:{line}" for line in (2, 3, 4, 5, 6)], f"{manifest}:4", f"{manifest}:5",
        f"{secrets}:2", "no such plugin 'absent'"])
    text = switchboard("check").stdout
    assert all(error in text for error in found) and "9 errors" in text and "s3cret" not in text


def test_files_that_are_not_text_are_errors_and_nothing_reaches_the_terminal_raw(host):
    host.write(paths.MANIFESTS / "hash.ini", "[plugin]\n".encode("utf-16"))
    host.write(paths.MANIFESTS / "\x1b[2J\udcff.ini", "")
    [error] = errors()
    assert "UTF-8" in error and "\x1b" not in switchboard("check").stdout


def test_two_profiles_cannot_share_a_user_by_name_or_number(host):
    uid = run(["id", "-u", "mcp-external"]).stdout.strip()
    run(["useradd", "--system", "--non-unique", f"--uid={uid}", "mcp-alias"], check=True)
    host.callback(run, ["userdel", "--force", "mcp-alias"])
    for name, user in ("same-name", "mcp-local"), ("same-number", "mcp-alias"):
        host.write(paths.PROFILES / f"{name}.ini", f"[profile]\nuser = {user}\nnetwork = none\n")
    first, second = errors()
    assert "serves the profile 'local'" in first and "serves the profile 'external'" in second


def test_files_that_others_can_change_or_read_are_errors(host):
    host.manifest("hash", "[plugin]\nprofiles = local\n").chmod(0o664)
    host.secrets("weather", "A=1\n").chmod(0o640)
    first, second = errors()
    assert "weather.env" in first and "chmod 600" in first and "hash.ini" in second


@pytest.mark.parametrize("spoil", [["chown", CALLER], ["chmod", "g+w"]])
def test_a_file_deep_in_a_plugin_must_be_roots_and_the_cure_works(host, spoil):
    name = add_script(host, "deep", "true")
    path = host.write((paths.PLUGINS / name).resolve() / "a/b/c/module.js", "")
    assert errors() == []
    run([*spoil, path], check=True)
    [error] = errors()
    assert str(path) in error
    run(["sh", "-c", error.split("run: ")[1]], check=True)
    assert errors() == []


def test_a_grant_that_is_refused_is_an_error_and_one_that_is_missing_a_warning(host):
    host.shell_plugin("true", "[sockets]\ndatabase = /run/stopped/socket")
    host.shell_plugin("true", f"[write]\nout = {host.folder()}", profiles="local")
    [error] = errors()
    assert "mcp-local cannot write" in error
    assert any("/run/stopped/socket" in line for line in findings("check", "warning"))


def test_what_has_no_effect_draws_a_warning(host):
    host.write(paths.MANIFESTS / "Hash.ini", "")
    host.write(paths.MANIFESTS / "hash.conf", "")
    host.secrets("orphan", "A=1\n")
    host.shell_plugin("true", "callers = nobody-here, @no-group")
    host.shell_plugin("true", "[egress]\nhosts = a.example\n[credentials]\nUNSET = a.example")
    mixed = host.shell_plugin("true", "[egress]\nhosts = a.test\n[credentials]\napiKey = a.test")
    host.secrets(mixed, "apiKey=1\n")
    host.write(paths.PROFILES / "fresh.ini", "[profile]\nuser = mcp-fresh\nnetwork = local\n"
                                             "[network]\nallow = 0.0.0.0/0, 169.254.77.10\n")
    warnings = "\n".join(findings("check", "warning"))
    assert "APIKEY" not in warnings and "0.0.0.0" not in warnings
    for fact in ("Hash.ini is ignored", "hash.conf is ignored", "orphan.env is unused",
                 "no user 'nobody-here'", "no group '@no-group'", "no user 'mcp-fresh'",
                 "UNSET has no value", "no effect on 169.254.77.10"):
        assert fact in warnings
    assert errors() == []
