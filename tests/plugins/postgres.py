"""Debian's PostgreSQL in the world: on its usual socket, and at a container's address."""

import subprocess
from pathlib import Path

from support import Host, in_namespace, network, run, wait_until

SOCKETS = Path("/var/run/postgresql")
SOCKET = SOCKETS / ".s.PGSQL.5432"


class Postgres:
    """A new cluster, which runs until the host's changes are taken back."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin/postgres")).parent
        self._data = host.folder(mode=0o700, owner="postgres")
        host.folder(SOCKETS, mode=0o2775, owner="postgres")
        run([self._programs / "initdb", "--no-sync", "--encoding=UTF8", "--auth-local=peer",
             "--auth-host=scram-sha-256", self._data], user="postgres", check=True)
        with (self._data / "pg_hba.conf").open("a") as rules:
            rules.write("host all all 0.0.0.0/0 scram-sha-256\n")
        self._server = self._start()
        host.callback(self.stop)

    def _start(self) -> subprocess.Popen[str]:
        with in_namespace():
            server = self._host.spawn(
                [self._programs / "postgres", "-D", self._data, "-F", "-k", SOCKETS,
                 "-h", network.DOCKER], user="postgres", stderr=subprocess.DEVNULL)
        wait_until(lambda: run([self._programs / "pg_isready"]).returncode == 0, "PostgreSQL")
        return server

    def stop(self) -> None:
        run([self._programs / "pg_ctl", "stop", "-D", self._data, "-m", "fast"], user="postgres")

    def restart(self) -> None:
        self.stop()
        self._server.wait(60)
        self._server = self._start()

    def client(self, database: str = "finance") -> list[str | Path]:
        """The command line of a psql that reads statements, to be run as the user postgres."""
        return [self._programs / "psql", "-qAt", "-v", "ON_ERROR_STOP=1", database]

    def sql(self, statements: str, database: str = "finance") -> str:
        done = run(self.client(database), user="postgres", input=statements, check=True)
        return str(done.stdout).strip()
