"""The command line that all of switchboard's commands share."""

import pytest

from admin_support import refusal, snapshot
from support import CALLER, paths, switchboard


def test_a_flag_takes_its_value_after_an_equals_sign_or_a_blank():
    joined = switchboard("explain", "--profile=local", "--plugin=hash", check=True)
    apart = switchboard("explain", "--plugin", "hash", "--profile", "local", check=True)
    assert joined.stdout == apart.stdout != ""


@pytest.mark.parametrize("line, cause", [
    ("explain --profle=local", "did you mean --profile?"),
    ("explain -plugin=hash", "did you mean --plugin?"),
    ("check --frobnicate", "unknown flag --frobnicate"),
    ("explain --plugin=a --plugin=b", "given twice"),
    ("explain --plugin", "needs a value"),
    ("explain --plugin --json", "needs a value"),
    ("state remove --instance=", "needs a value"),
    ("explain --plugin=hash", "--profile"),
    ("check --json=no", "takes no value"),
    ("check extra", "too many"),
    ("plugin remove", "too few"),
    ("plugin add x", "a library, a folder"),
    ("plugin add x /tmp --npm=y", "only one of"),
    ("plugin add x /tmp --entry=y", "go with --npm"),
    ("plugin add x /tmp --state", "--profile"),
    ("profile add x", "--network"),
    ("stop", "--all"),
    ("stop hash --all", "--all alone"),
    ("state remove", "--all"),
])
def test_misuse_is_explained_and_exits_with_2(line, cause):
    assert cause in refusal(*line.split(), code=2)


@pytest.mark.parametrize("line", [
    f"plugin add x {paths.PLUGINS}/hash.so", "plugin remove hash", "profile add x --network=none",
    "profile remove local", "secret set weather A", "secret remove weather A", "secret list",
    "state list", "state remove --all", "ps", "stop --all",
])
def test_what_needs_root_says_so(line):
    before = snapshot()
    assert "sudo" in refusal(*line.split(), user=CALLER, input="value")
    assert snapshot() == before
