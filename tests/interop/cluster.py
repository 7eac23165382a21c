"""Replicas on one PostgreSQL database, each started from a copy of the first one's home."""

import contextlib
import shutil
import signal

from tools.program import Tarn

from api import Api


class Cluster(list):
    """A list of servers. With no `url`, each has a copy of one SQLite metastore instead."""

    def __init__(self, folder, url, *flags, size=3, tarn=None):
        self.folder, self.url, self.tarn = folder, url, tarn or Tarn()
        self.flags = flags
        self.append(self.start(0))
        for number in range(1, size):
            keys_alone = shutil.ignore_patterns("storage", "scratch")
            shutil.copytree(self[0].home, folder / f"{number}/home", ignore=keys_alone)
            self.append(self.start(number))

    def start(self, number):
        metastore = ["--metastore", f"{self.url}?application_name={number}"] if self.url else []
        return self.tarn.serve(self.folder / str(number), *self.flags, *metastore)

    def kill_and_restart(self, number):
        self[number].kill()
        self[number] = self.start(number)

    @contextlib.contextmanager
    def paused(self, number):
        self[number].process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self[number].process.send_signal(signal.SIGCONT)

    @property
    def apis(self):
        return [Api(server) for server in self]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self:
            server.kill()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
