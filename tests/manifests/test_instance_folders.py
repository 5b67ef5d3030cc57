"""A per-instance folder is one user's: one instance of one caller."""

import pytest
from support import CALLER, OUTSIDER, launch, run, switchboard
from support.jails import output, refusal

PROFILE = "disconnected"
USER = f"mcp-{PROFILE}"
ANN = "--instance=ann"


@pytest.fixture(scope="module")
def other(module_host):
    return module_host.user("other-chat", ["mcp-callers"])


def notes(host, base, more="", section="write"):
    """A plugin that runs its input, in a folder for each instance."""
    return host.shell_plugin("cd /w; sh", f"{more}\n[{section}]\nnotes = {base}:/w\n"
                             "notes.per_instance = yes", profiles=PROFILE)


def say(name, script, user=CALLER):
    return output(launch(PROFILE, name, ANN, input=script, user=user))


def can_read(path):
    return run(["cat", path], user=OUTSIDER).returncode == 0


@pytest.mark.parametrize("owner, script", [("root", ""), (USER, "chmod 777 .")])
def test_an_instances_folder_is_closed_to_the_hosts_other_users(host, owner, script):
    base = host.folder(mode=0o777, owner=owner)
    assert can_read(host.write(base / "control", "open"))
    say(notes(host, base), f"echo private >note; {script}")
    assert (base / "ann/note").read_text() == "private\n" and not can_read(base / "ann/note")


def test_someone_elses_open_folder_is_refused_with_the_cure(host):
    base = host.folder(mode=0o777)
    host.folder(base / "ann", mode=0o777)
    assert f"chmod o= {base}/ann" in refusal(launch(PROFILE, notes(host, base), ANN))


def test_two_callers_never_meet_in_one_instances_folder(host, other):
    base = host.folder(owner=USER)
    name = notes(host, base)
    for _ in range(2):
        for caller in (CALLER, other):
            assert set(say(name, f"echo {caller} >>note; cat note", caller).split()) == {caller}
    assert (base / "ann/note").read_text() == f"{CALLER}\n" * 2
    assert (base / f"ann@{other}/note").read_text() == f"{other}\n" * 2


def test_a_claim_that_was_cut_short_or_edited_still_works(host, other):
    base = host.folder(owner=USER)
    name = notes(host, base)
    claim = host.write(base / ".ann.caller", "", owner=USER)
    say(name, "echo kept >note")
    assert claim.read_text() == f"1 {CALLER}\n"
    claim.write_text(f"1 {other} \r\n")
    assert [say(name, "ls", caller) for caller in (other, CALLER)] == ["note\n", ""]


def test_a_folder_in_which_no_claim_can_be_written_needs_a_single_caller(host):
    base = host.folder()
    host.write(base / "ann/upload", "")
    assert f"--caller={CALLER}" in refusal(launch(PROFILE, notes(host, base, "", "read"), ANN))
    assert say(notes(host, base, f"callers = {CALLER}", "read"), "ls") == "upload\n"


def test_no_other_grant_shows_all_users_folders(host):
    top = host.folder()
    base = host.folder(top / "users", owner=USER)
    host.write(base / "bob/note", "")
    line = refusal(launch(PROFILE, notes(host, base, f"[read]\nall = {top}"), ANN))
    assert "every user's folder" in line
    covered = host.shell_plugin(f"ls {base}", f"[read]\nall = {top}\n[write]\nnotes = {base}\n"
                                "notes.per_instance = yes")
    assert output(launch(PROFILE, covered, ANN)) == ""


@pytest.mark.parametrize("linked", ["base", "other"])
def test_nor_does_one_that_names_the_same_place_through_a_link(host, linked):
    top, link = host.folder(), host.folder() / "link"
    host.folder(top / "users", owner=USER)
    link.symlink_to(top)
    base, shown = (link / "users", top) if linked == "base" else (top / "users", link)
    assert "every user's folder" in refusal(
        launch(PROFILE, notes(host, base, f"[read]\nall = {shown}:/all"), ANN))


def test_an_older_releases_folder_goes_to_the_caller_that_made_it(host, other):
    base = host.folder(owner=USER)
    name = notes(host, base)
    say(name, "echo old >note")
    # As 0.2.0 left it. Only the record knows whose the folder is.
    (base / ".ann.caller").unlink()
    for folder in (base, base / "ann"):
        folder.chmod(0o755)
    assert can_read(base / "ann/note")
    assert f"/{name}.ini" in switchboard("state", "claim", check=True).stdout
    assert not can_read(base / "ann/note")
    assert say(name, "ls", other) == "" and say(name, "cat note") == "old\n"
