"""install.sh on Debian 13, with its compiler, libraries, bubblewrap and iptables."""

import hashlib
from pathlib import Path

import pytest
from support import ROOT, paths, run

SCRIPT = """
grep -qx VERSION_CODENAME=trixie /etc/os-release
useradd app-user
WERROR=-Werror /source/install.sh --caller=app-user
for profile in disconnected local external; do
    runuser -u app-user -- chatserver-shim call --profile=$profile --plugin=hash \
        sha256 '{"text": "hi"}'
done
runuser -u app-user -- chatserver-shim list --profile=external --plugin=weather
switchboard doctor
/source/install.sh --purge
"""


@pytest.mark.timeout(1500)
def test_it_builds_without_a_warning_installs_and_runs_a_plugin_in_each_profile(tmp_path):
    done = run(["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child",
                Path(__file__).with_name("enter"), paths.CACHE / "trixie/root", tmp_path, SCRIPT],
               cwd=ROOT, timeout=1500, check=True)
    assert done.stdout.count(hashlib.sha256(b"hi").hexdigest()) == 3
    assert "get_forecast" in done.stdout
