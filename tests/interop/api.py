"""Iceberg REST as plain requests, for what no client lets a test say or see."""

import json
import re
from urllib.parse import quote

from tools.program import REST_PATH

SCHEMA = {"type": "struct", "fields": [{"id": 1, "name": "id", "type": "long", "required": False}]}
VIEW_VERSION = {
    "version-id": 1,
    "timestamp-ms": 1,
    "schema-id": 0,
    "summary": {},
    "default-namespace": [],
    "representations": [{"type": "sql", "dialect": "spark", "sql": "SELECT 1 AS id"}],
}


def path_of(name, kind="tables"):
    """`name` is dotted, and ends in the name of a table or a view."""
    *levels, last = name.split(".")
    return f"namespaces/{quote(chr(31).join(levels), safe='')}/{kind}/{quote(last, safe='')}"


def identifier(name):
    *levels, last = name.split(".")
    return {"namespace": levels, "name": last}


def setting(**properties):
    return {"requirements": [], "updates": [{"action": "set-properties", "updates": properties}]}


class Api:
    def __init__(self, server, catalog="main", root=REST_PATH):
        self.server, self.prefix = server, f"{root}/v1/catalogs/{catalog}"

    def send(self, method, path, body=None, headers=()):
        headers = {"Authorization": f"Bearer {self.server.token}", **dict(headers)}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        return self.server.request(f"{self.prefix}/{path}", method, headers, data)

    def ok(self, *request, **options):
        reply = self.send(*request, **options)
        assert reply.status in (200, 204), reply.body
        return reply.json() if reply.body else None

    def refusal(self, status, *request, **options):
        """Returns the error's type and message."""
        reply = self.send(*request, **options)
        assert reply.status == status, reply.body
        error = reply.json()["error"]
        assert error["code"] == status
        return f"{error['type']}: {error['message']}"

    def create_namespace(self, name):
        self.ok("POST", "namespaces", {"namespace": name.split(".")})

    def creation(self, name, **fields):
        """The request that creates a table."""
        body = {"name": identifier(name)["name"], "schema": SCHEMA, **fields}
        return "POST", path_of(name).rpartition("/")[0], body

    def create(self, name, **fields):
        return self.ok(*self.creation(name, **fields))

    def create_view(self, name):
        body = {"name": identifier(name)["name"], "schema": SCHEMA, "view-version": VIEW_VERSION}
        return self.ok("POST", path_of(name, "views").rpartition("/")[0], body)

    def load(self, name):
        return self.ok("GET", path_of(name))

    def properties(self, name):
        return self.load(name)["metadata"].get("properties", {})

    def version(self, name):
        return int(self.properties(name)["delta-version"])

    def tables(self, namespace):
        found = self.ok("GET", f"namespaces/{namespace}/tables")["identifiers"]
        return [table["name"] for table in found]

    def metric(self, series):
        text = self.server.request("/metrics").body.decode()
        found = re.search(rf"^{re.escape(series)} (\S+)$", text, re.M)
        return found and float(found[1])


def log_lines(server, event):
    lines = map(json.loads, server.stderr.split("\n")[:-1])
    return [line for line in lines if line["event"] == event]
