"""The launcher's lines say whose jail they are about, and name what the kernel tells."""

import pytest
from support import launch
from support.jails import output

PLUGINS = {
    "refused-by-root": "callers = outsider",
    "refused-by-the-builder": "[read]\nmissing = /srv/missing",
    "not-loaded": "workdir = /tmp\n[env]\nPATH = /nowhere",
    "stopped": "[limits]\nlifetime = 200ms",
}


@pytest.mark.parametrize("kind", PLUGINS)
@pytest.mark.parametrize("flags, who", [([], "asker"), (["--instance=Ann"], "asker/Ann")])
def test_every_line_names_its_plugin_and_instance(host, kind, flags, who):
    host.manifest("asker", f"[plugin]\nprofiles = local\ncommand = sleep 9\n{PLUGINS[kind]}\n")
    lines = launch("local", "asker", "--verbose", *flags).stderr.splitlines()
    assert lines and all(line.startswith(f"launcher: {who}: ") for line in lines), lines


def test_a_child_that_the_filter_kills_is_named_when_its_shell_passes_that_on(host):
    done = launch("local", host.shell_plugin("unshare --user true; exit $?"), "--verbose")
    assert done.returncode == 159 and "forbidden system call" in done.stderr.splitlines()[-1]


def test_an_orphan_that_the_filter_kills_is_named_once_while_the_plugin_goes_on(host):
    orphan = "( (sleep 0.1; exec COMMAND) & ) | cat; "
    script = orphan * 2 + "sleep 0.2; echo done"
    done = launch("local", host.shell_plugin(script.replace("COMMAND", "unshare --user true")))
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert done.stderr.count("forbidden system call") == 1
    assert output(launch("local", host.shell_plugin(script.replace("COMMAND", "true")))) == "done\n"
