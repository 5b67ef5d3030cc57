"""A QEMU guest with Debian's own kernel, cgroup v2 and no network device.

Its root is a throwaway copy of the root that this process sees when it boots, so start it inside
the world, once everything that it needs is installed. /srv/disk is a real block device.

    with boot(Path("build")) as guest:
        print(guest.run("uname -r").stdout)
"""

import contextlib
import os
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

DISK_BYTES = 256 << 20
# With random addresses, the emulator would translate the C library anew for each process.
KERNEL_ARGUMENTS = ("console=ttyS0 quiet panic=-1 norandmaps mitigations=off cryptomgr.notests "
                    "no_timer_check init_on_alloc=0")


class Guest:
    def __init__(self, channel: socket.socket, console: Path) -> None:
        self._channel = channel
        self._console = console

    def run(self, script: str, timeout: float = 180) -> subprocess.CompletedProcess[str]:
        """Runs a shell script as root. What it leaves running must not write to its stdout."""
        mark = os.urandom(16).hex()
        self._channel.settimeout(timeout)
        self._channel.sendall(
            f"(eval {shlex.quote(script)}) </dev/null 2>/run/{mark}; status=$?; echo {mark}\n"
            f"[ ! -s /run/{mark} ] || cat /run/{mark}; echo {mark}; echo $status; echo {mark}\n"
            .encode())
        stdout, stderr, status, _ = self._receive(f"{mark}\n", 3)
        return subprocess.CompletedProcess(script, int(status), stdout, stderr)

    def check(self, script: str, timeout: float = 180) -> str:
        """Runs a script in which no command may fail, and returns its output."""
        result = self.run(f"set -e\n{script}", timeout)
        if result.returncode != 0:
            raise RuntimeError(f"exit {result.returncode} in the guest: {script}\n{result.stderr}")
        return result.stdout

    def write(self, path: str | Path, text: str) -> None:
        self.check(f"printf %s {shlex.quote(text)} >{shlex.quote(str(path))}")

    def _receive(self, separator: str, count: int) -> list[str]:
        received = b""
        while received.count(separator.encode()) < count:
            try:
                chunk = self._channel.recv(65536)
            except (TimeoutError, ConnectionError):
                chunk = b""
            if not chunk:
                # A late answer would be taken for that of the next script.
                self._channel.close()
                console = self._console.read_text(errors="replace")
                raise RuntimeError(f"the guest does not answer; its console:\n{console}")
            received += chunk
        return received.decode(errors="replace").split(separator)


def _command(products: Path, disk: Path, channel: int, memory_mib: int,
             processor: str) -> list[str]:
    shared = "local,security_model=none,readonly=on,multidevs=remap"
    return [
        "qemu-system-x86_64", "-accel", "tcg", "-m", str(memory_mib), "-nodefaults", "-no-reboot",
        # Without a source of entropy, programs behave differently in the guest's first minute.
        "-cpu", f"{processor},+rdrand",
        "-nic", "none", "-display", "none", "-serial", "stdio",
        "-kernel", str(products / "vmlinux"), "-initrd", str(products / "initramfs"),
        "-append", KERNEL_ARGUMENTS,
        "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=commands",
        "-chardev", f"socket,id=commands,fd={channel}",
        "-drive", f"file={disk},format=raw,if=virtio,cache=unsafe",
        "-virtfs", f"{shared},mount_tag=root,path=/",
        "-virtfs", f"{shared},mount_tag=modules,path={products / 'lib/modules'}",
    ]


@contextlib.contextmanager
def boot(build: Path, memory_mib: int = 1024, counted: bool = False,
         processor: str = "qemu64") -> Iterator[Guest]:
    """The clock of a `counted` guest gains a nanosecond for each instruction, however long the
    emulator takes over it, and follows the host's only while the guest is idle."""
    clock = ["-icount", "shift=0"] if counted else []
    ours, theirs = socket.socketpair()
    with tempfile.TemporaryDirectory() as scratch, ours, theirs:
        disk, console = Path(scratch, "disk"), Path(scratch, "console")
        with disk.open("wb") as image:
            image.truncate(DISK_BYTES)
        subprocess.run(["/usr/sbin/mkfs.ext4", "-q", "-E", "lazy_itable_init=0", disk], check=True)
        with console.open("wb") as log:
            qemu = subprocess.Popen(
                _command(build.resolve() / "tests/guest", disk, theirs.fileno(), memory_mib,
                         processor) + clock,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[theirs.fileno()])
        theirs.close()
        try:
            guest = Guest(ours, console)
            guest.check("true", timeout=600)
            yield guest
        finally:
            qemu.kill()
            qemu.wait()
