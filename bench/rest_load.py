"""Load and commit rates of any Iceberg REST catalog over plain HTTP. Any refusal is an error."""

import json
import subprocess
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tools import INSTALLED

TYPES = ["long", "string", "double", "timestamptz", "int"] * 4
FIELDS = [{"id": i + 1, "name": f"c{i}", "type": t, "required": False} for i, t in enumerate(TYPES)]
SCHEMA = {"type": "struct", "schema-id": 0, "fields": FIELDS}

REPORT = """function done(s)
  local e = s.errors
  print(s.requests / s.duration * 1e6, s.bytes / s.requests,
        e.connect + e.read + e.write + e.status + e.timeout)
end"""

TURNS = """
local requests, last = {}, 0
function init()
  for i, token in ipairs({TOKENS}) do
    wrk.headers["Authorization"] = "Bearer " .. token
    requests[i] = wrk.format()
  end
end
function request()
  last = last % #requests + 1
  return requests[last]
end"""


class Workload:
    """Works in a new namespace of the catalog at `uri`, and leaves its tables there."""

    def __init__(self, uri: str, token: str | None, folder: Path) -> None:
        self.url, self.script = urlsplit(uri), folder / "report.lua"
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        prefix = self.call(f"{self.url.path}/v1/config")["overrides"].get("prefix")
        root = f"{self.url.path}/v1/{prefix}" if prefix else f"{self.url.path}/v1"
        namespace = f"bench_{uuid.uuid4().hex[:8]}"
        self.call(f"{root}/namespaces", {"namespace": [namespace], "properties": {}})
        self.tables = f"{root}/namespaces/{namespace}/tables"
        self.table_with_history = self.create_history(100, 1)

    def connect(self) -> HTTPConnection:
        return HTTPConnection(self.url.netloc, timeout=60)

    def send(self, connection: HTTPConnection, path: str, body: object = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **self.headers}
        connection.request("POST" if data else "GET", path, data, headers)
        response = connection.getresponse()
        reply = response.read()
        if not 200 <= response.status < 300:
            raise RuntimeError(f"{path}: status {response.status}: {reply[:500]!r}")
        return reply

    def call(self, path: str, body: object = None) -> Any:
        return json.loads(self.send(self.connect(), path, body))

    def create_table(self) -> tuple[str, Any]:
        name = f"t_{uuid.uuid4().hex[:8]}"
        reply = self.call(self.tables, {"name": name, "schema": SCHEMA, "stage-create": False})
        return f"{self.tables}/{name}", reply["metadata"]

    def create_history(self, snapshots: int, per_commit: int) -> str:
        path, metadata = self.create_table()
        parent, updates = None, []
        for n in range(1, snapshots + 1):
            ident = 10**18 + n
            snapshot = {
                "snapshot-id": ident,
                **({"parent-snapshot-id": parent} if parent else {}),
                "sequence-number": n,
                "timestamp-ms": time.time_ns() // 10**6,
                "manifest-list": f"{metadata['location']}/metadata/snap-{ident}.avro",
                "summary": {"operation": "append", "added-records": "1", "total-records": str(n)},
                "schema-id": 0,
            }
            move = {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch"}
            updates += [
                {"action": "add-snapshot", "snapshot": snapshot},
                {**move, "snapshot-id": ident},
            ]
            if n % per_commit == 0:
                self.call(path, {"requirements": [], "updates": updates})
                updates = []
            parent = ident
        if len(self.call(path)["metadata"]["snapshots"]) != snapshots:
            raise RuntimeError(f"{path}: acknowledged snapshots are missing")
        return path

    def loads(self, seconds: int, tokens: Sequence[str] = ()) -> float:
        """Of a table with 20 columns and 100 snapshots, over 16 connections.

        With `tokens`, the requests carry each in turn.
        """
        turns = TURNS.replace("TOKENS", ", ".join(map(json.dumps, tokens))) if tokens else ""
        self.script.write_text(REPORT + turns)
        command = [str(INSTALLED / "test/bin/wrk"), "-t1", "-c16", f"-d{seconds}s", "--timeout=60s"]
        command += [f"-H{name}: {value}" for name, value in self.headers.items()]
        command += ["-s", str(self.script), f"http://{self.url.netloc}{self.table_with_history}"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        rate, size, errors = map(float, output.splitlines()[-1].split())
        # wrk takes a 3xx for success, so the size has to show that whole tables were sent.
        if errors or size < len(self.send(self.connect(), self.table_with_history)):
            raise RuntimeError(f"loadTable failed:\n{output}")
        return rate

    def commits(self, seconds: int, writers: int) -> float:
        """Each writer sets a property of a new table of its own, which is read back."""
        tables = [self.create_table() for _ in range(writers)]
        start = time.perf_counter()

        def write(table: tuple[str, Any]) -> int:
            path, metadata = table
            requirements = [{"type": "assert-table-uuid", "uuid": metadata["table-uuid"]}]
            connection, count = self.connect(), 0
            while time.perf_counter() < start + seconds:
                count += 1
                update = {"action": "set-properties", "updates": {"count": str(count)}}
                self.send(connection, path, {"requirements": requirements, "updates": [update]})
            return count

        with ThreadPoolExecutor(writers) as pool:
            counts = list(pool.map(write, tables))
        elapsed = time.perf_counter() - start
        for (path, _), count in zip(tables, counts, strict=True):
            if self.call(path)["metadata"]["properties"]["count"] != str(count):
                raise RuntimeError(f"{path}: acknowledged commit {count} is missing")
        return sum(counts) / elapsed
