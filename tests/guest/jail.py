"""The hostile plugin in the guest, started by the real launcher."""

import json
import shlex
import uuid
from typing import Any

from confinement.hostile import Tools
from guest.machine import Guest
from support import CALLER, launcher
from support.process import Command

AS_CALLER = ["setpriv", f"--reuid={CALLER}", f"--regid={CALLER}", "--init-groups"]
CGROUPS = "/sys/fs/cgroup/mcp-switchboard"


class Ended(Exception):
    """The launcher exited before the plugin answered."""


class Jail(Tools):
    def __init__(self, guest: Guest, profile: str = "disconnected", *flags: str,
                 command: Command = ()) -> None:
        self._guest = guest
        self._folder = f"/run/jail-{uuid.uuid4()}"
        words = map(str, command or [*AS_CALLER, *launcher(profile, "hostile", *flags)])
        # The sleep holds both pipes open. An empty line of output says that the launcher has gone.
        self._holder, self.pid = map(int, guest.check(f"""
            mkdir {self._folder}; cd {self._folder}; mkfifo in out pid; set +e
            sleep 10000 >in 3<>out & echo $!
            ( {shlex.join(words)} <&4 >out 2>err 3>&- 4<&- & echo $! >pid
              wait $!; echo $? >status; echo >&3 ) >/dev/null 2>&1 3<>out 4<in &
            read -r pid <pid; echo $pid
        """).split())

    def __enter__(self) -> "Jail":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def cgroup(self) -> str:
        return f"{CGROUPS}/{self.pid}-hostile"

    def control(self, name: str) -> str:
        return self._guest.check(f"cat {self.cgroup}/{name}").strip()

    def counters(self, name: str) -> dict[str, int]:
        return {key: int(value) for key, value in map(str.split, self.control(name).splitlines())}

    def await_stderr(self) -> None:
        self._guest.check(f"until [ -s {self._folder}/err ]; do sleep 0.1; done")

    def send(self, tool: str, arguments: dict[str, Any] | None = None) -> None:
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                   "params": {"name": tool, "arguments": arguments or {}}}
        self.say(json.dumps(request))

    def say(self, line: str) -> None:
        self._guest.check(f"printf '%s\\n' {shlex.quote(line)} 1<>{self._folder}/in")

    def hear(self, timeout: float = 600) -> str:
        line = self._guest.check(f"""read -r line <>{self._folder}/out; printf %s "$line" """,
                                 timeout)
        if not line:
            raise Ended(self.close())
        return line

    def ask(self, line: str) -> str:
        """For a plugin that answers each line with a line."""
        self.say(line)
        return self.hear()

    def receive(self) -> Any:
        return json.loads(self.hear())["result"]

    def call(self, tool: str, arguments: dict[str, Any] | None = None) -> Any:
        self.send(tool, arguments)
        return self.receive()

    def close(self) -> tuple[int, str]:
        """Ends the plugin's input. Gives the launcher's exit code and stderr."""
        ending, self._holder = f"kill {self._holder}" if self._holder else "", 0
        status, stderr = self._guest.check(f"""
            cd {self._folder}; {ending}
            until [ -s status ]; do sleep 0.1; done; cat status err
        """).split("\n", 1)
        return int(status), stderr
