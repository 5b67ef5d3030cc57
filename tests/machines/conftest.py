"""The booted Debian 12, which all the slow tests share."""

import contextlib
import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from guest import keep, packaged
from guest.booted import Machine, emulator


@pytest.fixture(scope="session")
def machine() -> Iterator[Machine]:
    """It has the package installed. A test leaves it as it found it, and may reboot it."""
    if platform.machine() != "x86_64":
        pytest.skip("the guest is x86-64, and so must be the package that this host builds")
    with contextlib.ExitStack() as stack:
        folder = keep.FOLDER
        if not keep.is_up():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(emulator("debian12", folder))
        booted = stack.enter_context(contextlib.closing(Machine(folder)))
        packaged.install(booted)
        yield booted
