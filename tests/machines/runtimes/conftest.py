"""The runtimes that build.mk has fetched."""

from pathlib import Path

import pytest
from support import BUILD, Host, run


@pytest.fixture(scope="module")
def runtimes(module_host: Host) -> Path:
    source = BUILD / "tests/runtimes"
    if not source.is_dir():
        pytest.skip("they come from conda-forge, and micromamba is not on the path")
    folder = module_host.folder("/opt/test-runtimes")
    run(["mount", "--bind", "-o", "ro", source, folder], check=True)
    module_host.callback(run, ["umount", folder])
    return folder
