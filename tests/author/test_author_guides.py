"""`switchboard new`, and the author's pages of the manual, command by command."""

import pytest

from support import OUTSIDER, Session, fenced_blocks, follow_guide, paths, run, switchboard
from support.two_users import between_two_users

GUIDE = "docs/plugin-author.md"


@pytest.fixture
def home(host):
    return host.folder(owner=OUTSIDER)


def new(home, *arguments, **options):
    return switchboard("new", *arguments, user=OUTSIDER, cwd=home, **options)


def edit(path, old, replacement):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, replacement))


def test_the_guide_leads_from_nothing_to_installed_plugins_with_root_only_to_install(
        host, home, servers):
    project = home / "greeter"
    followed = []

    def follow(section, cwd=project, user=OUTSIDER):
        followed.extend(fenced_blocks(GUIDE, "sh", section))
        return follow_guide(GUIDE, section, cwd=cwd, user=user)

    started = follow("Start", cwd=home)
    assert "warning" not in started.stderr and started.stderr.count("\nok ") == 3
    tried = follow("Run it in the jail").stdout
    assert "Greets someone by name." in tried and tried.endswith("\nHello, Zoë!\n")
    assert follow("Write your own tool").stdout.endswith("\n42.5\nGrüß Gott, Zoë!\n")
    debugged = follow("Debug")
    assert '"text":"3"' in debugged.stdout and "#0  add (call=" in debugged.stdout
    assert "the filter denied nothing" in debugged.stderr
    crashed = follow("After a crash")
    assert crashed.stdout == "exit code 5\n"
    assert f"#0 first at {project}/crash.c:1\n" in crashed.stderr, crashed.stderr
    assert f"#1 mcp_main at {project}/crash.c:2\n" in crashed.stderr
    for name in ("greeter", "greeter.so"):
        host.preserve(paths.PLUGINS / name)
    host.callback(switchboard, "plugin", "remove", "greeter", "--purge")
    assert follow("Install", user="root").stdout.endswith("\n11\n")

    listed = follow("A server in Python or Node").stdout
    assert all(part in listed for part in ("fetch", "memo://last", "remind"))
    kept = follow("Say what it needs").stdout
    assert kept.startswith("Kept 9 characters.\nBuy milk.\n") and "Remind me of the milk." in kept
    servers.https("example.com", lambda exchange: exchange.reply("An example"))
    lacking = follow("Find what the jail lacks")
    assert lacking.stdout.startswith("exit code ")
    assert lacking.stdout.endswith("\nDear Zoë\nAn example\n")
    assert f"file missing, though the host has it: {project}/papers/letter\n" in lacking.stderr
    host.callback(switchboard, "plugin", "remove", "memo", "--purge")
    traced = follow("Install a folder, and trace it there", user="root")
    assert traced.stdout.endswith("Kept 8 characters.\n") and "the filter denied" in traced.stderr
    assert [memo.read_text() for memo in paths.STATE.glob("0/memo/*/*/memo")] == ["Buy tea."]
    assert between_two_users(host, "greeter") == "apart"
    assert between_two_users(host, "memo") == "apart"
    # tests/machines/recipes follows this one, since it needs a published package.
    followed.extend(fenced_blocks(GUIDE, "sh", "Try the package"))
    assert sorted(followed) == sorted(fenced_blocks(GUIDE, "sh"))


def test_the_references_example_builds_and_works(host, home):
    host.write(home / "notes.c", fenced_blocks("docs/sdk.md", "c")[0])
    done = follow_guide("docs/sdk.md", "An example", cwd=home, user=OUTSIDER)
    for part in ("Resource templates:", "summarise", '{"counted":5}'):
        assert part in done.stdout
    server = ["switchboard", "try", home / "notes.so", "--stdio"]
    with Session(server, user=OUTSIDER, modern=True) as session:
        read = session.result("resources/read", {"uri": "notes://bees"})
        assert read["contents"][0]["text"] == "Nothing is known about bees."


@pytest.mark.parametrize("fault, report", [
    ('mcp_text(call, "Bye, %s!", name);', "FAILED greet"),
    ('mcp_text(call, "Hello, %s!", __builtin_strdup(name));', "LeakSanitizer"),
], ids=["wrong", "leak"])
def test_a_new_plugins_own_test_catches_a_fault(home, fault, report):
    new(home, "test", check=True)
    edit(home / "test/plugin.c", 'mcp_text(call, "Hello, %s!", name);', fault)
    done = run(["make", "test"], user=OUTSIDER, cwd=home / "test")
    assert done.returncode != 0 and report in done.stderr


def test_new_leaves_an_existing_folder_alone(home):
    new(home, "mine", check=True)
    (home / "mine/plugin.c").write_text("my work")
    done = new(home, "mine")
    assert done.returncode == 1 and "exists" in done.stderr
    assert (home / "mine/plugin.c").read_text() == "my work"


@pytest.mark.parametrize("arguments", [[], ["a", "b"], ["../up"], ["Capital"], ['a"b'], ["x" * 65]])
def test_new_refuses_what_is_no_plugins_name(home, arguments):
    assert new(home, *arguments).returncode == 2
    assert list(home.iterdir()) == []


def test_a_failed_new_leaves_nothing_behind(host, home):
    host.preserve(paths.DATA / "templates/Makefile").unlink()
    done = new(home, "half")
    assert done.returncode == 1 and "templates/Makefile" in done.stderr
    assert list(home.iterdir()) == []
