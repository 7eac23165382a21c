"""A throwaway PostgreSQL server on loopback."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

from tools import INSTALLED
from tools.processes import free_port, wait_for

BIN = (INSTALLED / "test/bin").resolve()
USER, PASSWORD = "tarn", "tarn-test-password"


def _unprivileged() -> dict[str, Any]:
    """Options for subprocess. PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """Its databases sort text as English does, so that whatever depends on byte order shows.

    Unless it is `durable`, a commit outlasts a crash of the server, but not one of the machine.
    """

    def __init__(self, *, durable: bool = False) -> None:
        self.port = free_port()
        self._durable = durable
        self._numbers = itertools.count()
        # Not in the caller's folder, which the server's user may be unable to reach.
        parent = "/var/tmp" if durable else None  # /tmp may be in memory
        self.folder = Path(tempfile.mkdtemp(prefix="tarn-postgres-", dir=parent))
        (self.folder / "password").write_text(PASSWORD)
        self._options = {"cwd": self.folder, "env": {"LC_ALL": "C"}, **_unprivileged()}
        if "user" in self._options:
            for path in (self.folder, self.folder / "password"):
                os.chown(path, self._options["user"], self._options["group"])
        flags = f"-D data -U {USER} --pwfile password -A scram-sha-256 --no-sync -E UTF8"
        locale = "--locale-provider icu --icu-locale en-US"
        command = [str(BIN / "initdb"), *flags.split(), *locale.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._options)
        self.start()

    def start(self) -> None:
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": "on" if self._durable else "off",
        }
        command = [str(BIN / "postgres"), "-D", "data"]
        command += [f"--{name}={value}" for name, value in settings.items()]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)
        wait_for(self._ready, "PostgreSQL to start", 60)

    def _ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"PostgreSQL ended: {(self.folder / 'log').read_text()}")
        probe = [str(BIN / "pg_isready"), "-q", "-d", self.url("postgres")]
        return subprocess.run(probe).returncode == 0

    def stop(self, *, crash: bool = False) -> None:
        """Ends every session. After a `crash`, the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait(60)

    def url(self, database: str) -> str:
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """The URL of an empty database, for --metastore."""
        name = f"tarn_{next(self._numbers)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, url: str, statement: str) -> list[list[str]]:
        """The rows of a statement, as psql prints them. Tarn's text is BYTEA."""
        command = [str(BIN / "psql"), "-XqAt", "-F", "\t", "-d", url, "-c", statement]
        env = {"PGOPTIONS": "-c bytea_output=escape"}
        run = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=env)
        return [line.split("\t") for line in run.stdout.splitlines()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(crash=True)
        shutil.rmtree(self.folder)
