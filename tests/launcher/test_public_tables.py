"""A program behaves in the jail as it does outside, as far as the system's public tables go."""

from pathlib import Path

import pytest
from support import launch, run
from support.jails import output

QUESTIONS = {
    "fonts": "fc-match monospace; fc-match serif",
    "protocols": "getent protocols tcp; getent rpc nfs; getent services ssh",
    "system": ". /etc/os-release; echo $PRETTY_NAME",
    "file-types": "python3 -c 'import mimetypes; print(mimetypes.guess_type(\"a.odt\"))'",
    "certificates": "openssl req -new -newkey ed25519 -nodes -keyout /dev/null -subj /CN=a "
                    "-x509 2>/dev/null | openssl x509 -noout -ext basicConstraints",
    "python": "python3 -c 'import sitecustomize; print(sitecustomize.__name__)'",
}
HOSTS = """
192.168.77.10\tprinter.lan printer  # the password is on its lid
203.0.113.10 pinned.example
fd00:77::10 six.lan
"""


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_program_gives_the_same_answer_as_outside(host, question):
    outside = run(["sh", "-c", QUESTIONS[question]], check=True).stdout
    assert outside.strip()
    assert launch("local", host.shell_plugin(QUESTIONS[question])).stdout == outside


def test_files_that_may_hold_a_token_stay_outside(host):
    names = ["gitconfig", "npmrc", "pip.conf", "machine-id", "environment", "chromium/token"]
    for name in names:
        host.write(f"/etc/{name}", "token\n")
    script = f"cd /etc; cat {' '.join(names)} 2>&-; true"
    assert output(launch("local", host.shell_plugin(script))) == ""


@pytest.mark.parametrize("profile, found", [
    ("local", ["192.168.77.10", "fd00:77::10"]), ("external", ["203.0.113.10"]),
    ("disconnected", []),
])
def test_a_profile_finds_the_names_in_the_hosts_file_that_it_can_reach(host, profile, found):
    host.write("/etc/hosts", Path("/etc/hosts").read_text() + HOSTS)
    script = ("getent -s files hosts printer six.lan pinned.example | cut -d ' ' -f 1\n"
              "grep lid /etc/hosts")
    assert launch(profile, host.shell_plugin(script)).stdout.split() == found


def test_a_hosts_file_past_the_limit_stops_no_launch(host):
    host.write("/etc/hosts", "0.0.0.0 advertisement.example\n" * 40_000)
    done = launch("local", host.shell_plugin("getent hosts localhost"), "--verbose")
    assert done.returncode == 0 and "lacks names from the host's hosts file" in done.stderr


@pytest.mark.parametrize("inside", ["/etc/fonts", "/etc/fonts/own", "/etc/hostname"])
def test_a_stored_grant_takes_the_place_of_a_public_table(host, inside):
    own = host.write(host.folder() / "own", "own\n")
    name = host.shell_plugin(f"cat {inside}", f"[read]\nown = {own}:{inside}")
    assert output(launch("local", name)) == "own\n"
