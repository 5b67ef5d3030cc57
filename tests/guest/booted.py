"""QEMU guests that boot from a Debian disk of their own, and have no network device.

The disks are in the cache, and what a guest writes lasts, through its reboots, only as long as the
guest. Inside is the mock network of the throwaway world, with the same addresses.
"""

import contextlib
import re
import shlex
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from guest.machine import KERNEL_ARGUMENTS, Guest
from support import paths, wait_until

# Software emulation on a busy host is slow beyond measure.
PATIENCE = 600

EMULATORS = {
    "debian12": ["qemu-system-x86_64", "-cpu", "qemu64,+rdrand", "-m", "4096"],
    "aarch64": ["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72", "-m", "1024"],
}
STARTS = {
    # With the module "bpf", systemd would spend seconds on reading the kernel's types.
    "debian12": "systemd.default_timeout_start_sec=600 systemd.show_status=error "
                "lsm=landlock,lockdown,yama,apparmor nowatchdog",
    "aarch64": "console=ttyAMA0 init=/opt/guest/init",
}


class Machine(Guest):
    """`folder` holds the emulator's socket, its console and the disk that carries files in."""

    def __init__(self, folder: Path) -> None:
        channel = socket.socket(socket.AF_UNIX)
        wait_until(lambda: channel.connect_ex(str(folder / "commands")) == 0, "QEMU's socket")
        super().__init__(channel, folder / "console")
        self._folder = folder
        self._boot_id = b""
        self.await_boot()

    def close(self) -> None:
        self._channel.close()

    def run(self, script: str, timeout: float = PATIENCE) -> subprocess.CompletedProcess[str]:
        """A script that hangs is killed, so that the guest can serve the next test."""
        return super().run(f"timeout --verbose -s KILL {timeout} sh -c {shlex.quote(script)}",
                           timeout + PATIENCE)

    def check(self, script: str, timeout: float = PATIENCE) -> str:
        return super().check(script, timeout)

    def write(self, path: str | Path, text: str) -> None:
        self.check(f"mkdir -p {shlex.quote(str(Path(path).parent))}")
        super().write(path, text)

    def wait_for(self, condition: str, timeout: float = 300) -> None:
        """Waits until a shell command succeeds."""
        self.check(f"until {condition}; do sleep 0.5; done", timeout)

    def copy(self, source: Path, target: str, members: Sequence[str] = (".",)) -> None:
        """Copies a folder, or those members of it, into a folder of the guest."""
        with (self._folder / "parcel").open("r+b") as parcel:
            subprocess.run(["tar", "-c", "--format=posix", "-C", source, *members], stdout=parcel,
                           check=True)
        self.check(f"""
            mkdir -p {target}; blockdev --flushbufs /dev/vda
            tar -xf /dev/vda -C {target} --no-same-owner --no-overwrite-dir""")

    def reboot(self) -> None:
        self.start("systemctl reboot")
        self.await_boot()

    def start(self, script: str) -> None:
        """Runs a script that is not expected to answer, since it ends the guest's present boot."""
        self._channel.sendall(f"sh -c {shlex.quote(script)} </dev/null >&2\n".encode())

    def await_boot(self) -> None:
        """Waits for a boot other than the last. What is sent before its shell listens gets lost."""
        deadline = time.monotonic() + PATIENCE
        self._channel.settimeout(2)
        boot_id = self._boot_id
        while boot_id == self._boot_id:
            if time.monotonic() > deadline:
                console = self._console.read_text(errors="replace")
                raise RuntimeError(f"the guest does not boot; its console:\n{console}")
            time.sleep(1)
            self._channel.sendall(b"\ncat /proc/sys/kernel/random/boot_id\n")
            with contextlib.suppress(TimeoutError):
                found = re.search(rb"([0-9a-f-]{36})\n$", self._channel.recv(65536))
                boot_id = found[1] if found else boot_id
        self._boot_id = boot_id
        self.run("[ ! -d /run/systemd/system ] || systemctl is-system-running --wait")


def _command(name: str, folder: Path, start: str) -> list[str]:
    cache = paths.CACHE / name
    return [
        # One processor, since with two the same work costs the emulator half as much again.
        *EMULATORS[name], "-accel", "tcg", "-nodefaults", "-nic", "none",
        "-display", "none", "-serial", "stdio", "-kernel", str(cache / "kernel"),
        # The cloud kernels have NVMe and ext4 built in, and so need no initramfs.
        "-append",
        f"{KERNEL_ARGUMENTS} panic=0 root=/dev/nvme0n1 rootwait rw {STARTS[name]} {start}",
        "-drive", f"id=root,if=none,format=raw,file={cache / 'disk'},snapshot=on",
        "-device", "nvme,drive=root,serial=root",
        "-device", "virtio-serial-pci",
        "-device", "virtserialport,chardev=commands,name=commands",
        "-chardev", f"socket,id=commands,path={folder / 'commands'},server=on,wait=off",
        "-drive", f"if=virtio,format=raw,readonly=on,file={folder / 'parcel'}",
    ]


@contextlib.contextmanager
def emulator(name: str, folder: Path, devices: Sequence[str] = (),
             start: str = "") -> Iterator[None]:
    """Runs the guest "debian12" or "aarch64", for a Machine(folder) to talk to.

    `devices` are further arguments for QEMU, and `start` for the kernel.
    """
    with (folder / "parcel").open("wb") as parcel:
        parcel.truncate(8 << 30)
    with (folder / "console").open("wb") as log:
        qemu = subprocess.Popen([*_command(name, folder, start), *devices],
                                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield
    finally:
        qemu.kill()
        qemu.wait()
