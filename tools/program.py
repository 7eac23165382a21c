"""Drives the tarn program as a user does: by its command line, and over HTTP."""

import http.client
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any, ClassVar

from tools import ROOT
from tools.processes import Background

PROGRAM = Path(os.environ.get("TARN_PROGRAM", ROOT / "build/release/tarn")).resolve()
REST_PATH = "/api/2.1/unity-catalog/iceberg-rest"
SQL_PATH = "/api/2.0/sql/statements"


class Tarn:
    """Runs the program with `env` in place of the caller's own settings for it and the clouds."""

    def __init__(self, env: Mapping[str, str] = {}) -> None:
        own = ("TARN_", "AWS_", "AZURE_", "GOOGLE_", "CLOUD_STORAGE_", "STORAGE_EMULATOR_")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(own)}
        self.env = {**inherited, "AWS_EC2_METADATA_DISABLED": "true", **env}

    def run(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        command = [str(word) for word in (PROGRAM, *args)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, **options)

    def json(self, *args: object, statuses: Sequence[int] = (0,)) -> Any:
        run = self.run(*args, "--json")
        if run.returncode not in statuses or not run.stdout:
            raise RuntimeError(f"{' '.join(run.args)}: exit {run.returncode}\n{run.stderr}")
        return json.loads(run.stdout)

    def sync(self, table: object, *args: object) -> Any:
        return self.json("sync", table, *args)

    def check(self, table: object, *args: object) -> Any:
        return self.json("check", table, *args, statuses=range(126))

    def verify(self, table: object, *args: object) -> Any:
        return self.json("verify", table, *args, statuses=(0, 1))

    def refusal(self, *args: object) -> str:
        """The message of a command that must fail in an orderly way."""
        run = self.run(*args)
        if run.returncode <= 0 or "error: " not in run.stderr:
            raise RuntimeError(f"no refusal: exit {run.returncode}\n{run.stdout}{run.stderr}")
        return run.stderr

    def start(self, folder: Path, *args: object) -> Background:
        return Background([PROGRAM, *args], folder, self.env)

    def serve(self, folder: Path, *args: object, verb: str = "serve") -> "Server":
        return Server([verb, *args], folder, self.env)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class SqlError(Exception):
    pass


def table_of(answer: Any) -> list[list[Any]]:
    """The names of a statement's columns, then its rows."""
    if answer["status"]["state"] != "SUCCEEDED":
        raise SqlError(answer["status"].get("error", {}).get("message", answer["status"]))
    names = [column["name"] for column in answer["manifest"]["schema"]["columns"]]
    return [names, *answer["result"]["data_array"]]


class Server(Background):
    """`tarn serve` or `tarn demo` on a free port, with its home in `folder`."""

    # If set, a new home is served from PostgreSQL, at the URL that this returns.
    new_metastore: ClassVar[Callable[[], str] | None] = None

    def __init__(self, args: Sequence[object], folder: Path, env: Mapping[str, str]) -> None:
        self.home = folder / "home"
        if Server.new_metastore:
            kept = self.home / "metastore.url"  # so that a restart, or a copy, finds it again
            if not kept.exists():
                self.home.mkdir(0o700, parents=True, exist_ok=True)
                kept.write_text(Server.new_metastore())
            env = {"TARN_METASTORE": kept.read_text(), **env}
        command = [PROGRAM, *args, "--home", self.home, "--listen", "127.0.0.1:0"]
        super().__init__(command, folder, env)
        ready = re.compile(r"Listening on (http://127\.0\.0\.1:(\d+))\n")
        found = self.wait_until(lambda: ready.search(self.stdout), "the server to listen")
        self.url, self.port = found[1], int(found[2])
        self.rest_uri = self.url + REST_PATH
        self.token = (self.home / "admin.token").read_text().strip()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def request(
        self,
        path: str,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> Reply:
        """One request on a new connection, as the admin unless `headers` are given."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"}
        connection = self.connect()
        try:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def table_path(self, schema: str, table: str) -> str:
        """The path of loadTable, under the prefix that the server gives its clients."""
        prefix = self.request(f"{REST_PATH}/v1/config").json()["overrides"].get("prefix")
        parts = (REST_PATH, "v1", prefix, "namespaces", schema, "tables", table)
        return "/".join(filter(None, parts))

    def submit(self, statement: str, token: str | None = None, **fields: object) -> Any:
        """The Statement Execution API's answer to one statement, by default as the admin."""
        headers = {"Authorization": f"Bearer {token or self.token}"}
        body = json.dumps({"statement": statement, "wait_timeout": "50s", **fields}).encode()
        reply = self.request(SQL_PATH, "POST", headers, body)
        if reply.status != 200:
            raise SqlError(f"HTTP {reply.status}: {reply.body.decode()}")
        return reply.json()

    def whole(self, answer: Any) -> Any:
        """The admin's answer once its statement has ended, with the rows of every chunk."""
        while answer["status"]["state"] in ("PENDING", "RUNNING"):
            time.sleep(0.05)
            answer = self.request(f"{SQL_PATH}/{answer['statement_id']}").json()
        chunk = answer.get("result", {})
        while link := chunk.get("next_chunk_internal_link"):
            chunk = self.request(link).json()
            answer["result"]["data_array"] += chunk["data_array"]
        return answer

    def sql(self, statement: str, token: str | None = None) -> list[dict[str, str | None]]:
        """The rows of one statement. Raises SqlError if it fails."""
        names, *rows = table_of(self.submit(statement, token))
        return [dict(zip(names, row, strict=True)) for row in rows]

    def catalog(self, **properties: str) -> Any:
        """A PyIceberg client."""
        from pyiceberg.catalog.rest import RestCatalog

        return RestCatalog("tarn", uri=self.rest_uri, token=self.token, **properties)
