"""Users share a write grant or a stored secret only where the manifest says so."""

import json
import shlex

import pytest
from support import CALLER, launch, launcher, paths, run, switchboard
from support.gateway import CLIENTS, add_client, forget_client
from support.jails import output, refusal

PROFILE = "disconnected"
ANN, BOB = "--instance=ann", "--instance=bob"


def writer(host, more=""):
    folder = host.folder(owner=f"mcp-{PROFILE}")
    return host.shell_plugin("echo >>/w/log; wc -l </w/log",
                             f"[write]\nnotes = {folder}:/w\n{more}", profiles=PROFILE)


def token_shower(host, manifest="pass_env = TOKEN", secrets="TOKEN=of-the-admin"):
    name = host.shell_plugin('echo "$TOKEN"', manifest, profiles=PROFILE)
    host.secrets(name, secrets)
    return name


def follow_cure(line):
    run(shlex.split(line.rpartition("run: ")[2]), check=True)


def findings(name, *flags):
    rows = json.loads(switchboard("check", "--json", *flags).stdout)["findings"]
    return [(row["level"], row["message"]) for row in rows if f"/{name}.ini" in row["message"]]


def try_to_add_client(host, name, *flags):
    host.callback(forget_client, "chat")
    return switchboard("client", "add", "chat", f"--plugin={name}", "--user-header=X-User", *flags)


def test_users_share_a_write_grant_only_if_the_manifest_says_so(host):
    name = writer(host, "notes.shared = no")
    assert output(launch(PROFILE, name)) == "1\n"
    assert "'notes.shared = yes'" in refusal(launch(PROFILE, name, ANN))
    switchboard("plugin", "set", name, "--shared=/w", check=True)
    assert [output(launch(PROFILE, name, user)) for user in (ANN, BOB)] == ["2\n", "3\n"]


def test_the_refusals_cure_keeps_users_apart(host):
    name = writer(host)
    follow_cure(refusal(launch(PROFILE, name, ANN)))
    assert [output(launch(PROFILE, name, user)) for user in (ANN, BOB)] == ["1\n", "1\n"]


def test_a_shared_grant_can_be_divided_but_users_folders_are_not_opened_in_passing(host):
    name = writer(host, "notes.shared = yes")
    switchboard("plugin", "set", name, "--per-instance=/w", check=True)
    done = switchboard("plugin", "set", name, "--shared=/w")
    assert done.returncode == 1 and "either shared or per instance" in done.stderr
    assert "shared" not in (paths.MANIFESTS / f"{name}.ini").read_text()


def test_a_user_never_gets_the_stored_secret_unasked(host):
    name = token_shower(host)
    assert output(launch(PROFILE, name)) == "of-the-admin\n"
    assert output(launch(PROFILE, name, ANN, env={"TOKEN": "of-ann"})) == "of-ann\n"
    line = refusal(launch(PROFILE, name, BOB))
    assert "of-the-admin" not in line
    follow_cure(line)
    assert output(launch(PROFILE, name, BOB)) == "of-the-admin\n"


CREDENTIAL = "[egress]\nhosts = api.example.com\n[credentials]\nTOKEN = api.example.com"


@pytest.mark.parametrize("manifest, secrets, env", [
    (f"pass_env = token\n{CREDENTIAL}", "TOKEN=of-the-admin", {"token": ""}),
    (f"pass_env = TOKEN\n[env]\nTOKEN = of-the-admin\n{CREDENTIAL}", "", {}),
])
def test_nor_does_the_proxy_send_it_for_them(host, manifest, secrets, env):
    name = token_shower(host, manifest, secrets)
    assert "--fallback-env=" in refusal(launch(PROFILE, name, ANN, env=env))


def test_a_default_that_is_no_secret_still_serves_a_user(host):
    name = token_shower(host, "pass_env = TOKEN\n[env]\nTOKEN = plain", "OTHER=secret")
    assert output(launch(PROFILE, name, ANN)) == "plain\n"


@pytest.mark.parametrize("manifest, cause", [
    ("fallback_env = TOKEN", "not in pass_env"),
    ("require_env = TOKEN\nfallback_env = TOKEN", "in require_env too"),
])
def test_a_fallback_that_could_not_happen_is_refused(host, manifest, cause):
    assert cause in refusal(launch(PROFILE, token_shower(host, manifest)))


@pytest.mark.parametrize("make, flag", [(writer, "--shared="), (token_shower, "--fallback-env=")])
def test_no_client_is_added_whose_users_would_all_be_refused(host, make, flag):
    name = make(host)
    explained = switchboard("explain", f"--plugin={name}", "--json", check=True)
    assert flag in json.loads(explained.stdout)["notes"][0]
    assert [level for level, _ in findings(name)] == ["ok"]
    done = try_to_add_client(host, name)
    assert done.returncode == 1 and flag in done.stderr and not (CLIENTS / "chat.ini").exists()
    follow_cure(done.stderr)
    assert try_to_add_client(host, name).returncode == 0 and findings(name) == []


def test_a_client_that_sends_tokens_is_warned_of_users_without_one(host):
    name = token_shower(host)
    done = try_to_add_client(host, name, "--env=TOKEN=header:X-Token")
    assert done.returncode == 0 and "who send no TOKEN are refused" in done.stderr
    assert [level for level, _ in findings(name)] == ["warning"]


def test_check_and_the_list_name_a_grant_that_shuts_a_clients_users_out(host):
    name = writer(host, "notes.shared = yes")
    add_client(host, "chat", f"--plugin={name}", "--user-header=X-User")
    switchboard("plugin", "set", name, "--unset=write.notes.shared", check=True)
    [(level, message)] = findings(name)
    assert level == "error" and "no user of 'chat'" in message
    rows = json.loads(switchboard("plugin", "list", "--json").stdout)
    assert [row["name"] for row in rows if row["instance_error"]] == [name]


@pytest.mark.parametrize("make", [writer, token_shower])
def test_an_upgrade_names_the_manifest_until_its_command_is_run(host, make):
    name = make(host)
    [(_, message)] = findings(name, "--upgrade")
    follow_cure(message)
    assert findings(name, "--upgrade") == []


def test_an_authors_recipe_only_proposes_to_loosen_a_default(host):
    folder = host.folder()
    host.write(folder / "plugin.ini", "[plugin]\nprofiles = disconnected\ncommand = /bin/true\n"
               "state = yes\nexclusive = no\npass_env = TOKEN\nfallback_env = TOKEN\n"
               "[tools]\nPin = off\n[write]\nteam = /srv\nteam.shared = yes\n")
    host.callback(switchboard, "plugin", "remove", "loose", "--purge")
    said = switchboard("plugin", "add", "loose", folder, "--write=/srv", check=True).stdout
    for flag in ("--fallback-env=TOKEN", "--tools=pin=no", "--no-exclusive", "--shared=/srv"):
        assert f"proposed, not granted: {flag}\n" in said
    written = (paths.MANIFESTS / "loose.ini").read_text().lower()
    assert not [key for key in ("fallback_env", "pin", "exclusive", "shared") if key in written]
    said = switchboard("plugin", "add", "loose", folder, "--replace", "--fallback-env=TOKEN",
                       check=True).stdout
    assert "--fallback-env" not in said
    assert "fallback_env = TOKEN" in (paths.MANIFESTS / "loose.ini").read_text()


def test_a_shipped_recipe_may_loosen_one(host):
    [recipes] = paths.LAUNCHER.parents[1].glob("share/mcp-switchboard/recipes")
    host.write(recipes / "loose.ini", "[plugin]\nprofiles = disconnected\ncommand = /bin/true\n"
               "pass_env = TOKEN\nfallback_env = TOKEN\n")
    said = switchboard("plugin", "add", "loose", "--recipe=loose", "--dry-run", check=True).stdout
    assert "| fallback_env = TOKEN" in said and "proposed" not in said


def on_older_landlock(command, *flags):
    """Answers a process's first question about Landlock's version with 5."""
    return run(["strace", "-qqf", "-o", "/dev/null", "-e", "trace=landlock_create_ruleset", "-e",
                "inject=landlock_create_ruleset:retval=5:when=1", *flags, *command])


def test_an_older_kernel_gives_no_socket_grant_where_it_would_open_the_host(host):
    host.profile("narrow", "[profile]\nuser = mcp-narrow\nnetwork = local\n[network]\nports = 443")
    name = host.shell_plugin("true", f"[sockets]\nserver = {host.folder()}",
                             profiles="disconnected, local, external, narrow")

    def is_refused(profile):
        explain = ["switchboard", "explain", f"--profile={profile}", f"--plugin={name}"]
        done = on_older_landlock(explain)
        assert done.returncode == 0 or "abstract sockets" in done.stderr, done.stderr
        return done.returncode != 0

    assert [profile for profile in ("disconnected", "local", "external", "narrow")
            if is_refused(profile)] == ["external", "narrow"]
    line = refusal(on_older_landlock(launcher("external", name), "-u", CALLER))
    run(shlex.split(line[line.index("switchboard plugin set"):]), check=True)
    assert not is_refused("external")
