"""A workspace on loopback, with the members of Databricks' API that the open-source server lacks.

Their names are those of databricks-sdk's dataclasses. Every list has one entry to a page.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

TOKEN = "dapi-source-secret"
LISTS = {
    "catalogs": "catalogs",
    "schemas": "schemas",
    "tables": "tables",
    "volumes": "volumes",
    "functions": "functions",
    "models": "registered_models",
    "external-locations": "external_locations",
}


class Workspace(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects = {kind: {} for kind in LISTS}
        self.scim = {"Users": [], "ServicePrincipals": [], "Groups": []}
        self.grants, self.policies = {}, {}
        # Called with each path. It may return a status to answer with.
        self.meddle = lambda path: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def add(self, kind, *path, grants=(), **fields):
        info = dict(zip(["catalog_name", "schema_name"], path[:-1], strict=False))
        self.objects[kind][".".join(path)] = info | {"name": path[-1], **fields}
        self.grants[".".join(path)] = dict(grants)

    def user(self, name, **fields):
        self.scim["Users"].append({"id": f"id-{name}", "userName": name, **fields})

    def group(self, name, *members):
        ids = [{"value": f"id-{member}"} for member in members]
        self.scim["Groups"].append({"id": f"id-{name}", "displayName": name, "members": ids})

    def answer(self, path, query):
        kind, _, name = path.removeprefix("/api/2.1/unity-catalog/").partition("/")
        name = unquote(name)
        if path.startswith("/api/2.0/preview/scim/v2/"):
            first = int(query["startIndex"]) - 1
            return {"Resources": self.scim[path.rpartition("/")[2]][first : first + 2]}
        if kind == "metastore_summary":
            return {"metastore_id": "store"}
        at = int(query.pop("page_token", 0))
        if kind == "permissions":
            granted = self.grants.get(name.partition("/")[2], {}).items()
            key = "privilege_assignments"
            entries = [{"principal": who, "privileges": what.split()} for who, what in granted]
        elif kind == "policies":
            key, entries = kind, self.policies.get(name.partition("/")[2], [])
        elif name:
            return self.objects[kind].get(name)
        else:
            key = LISTS[kind]
            entries = [one for one in self.objects[kind].values() if one.items() >= query.items()]
        more = {"next_page_token": str(at + 1)} if at + 1 < len(entries) else {}
        return {key: entries[at : at + 1], **more} if entries else {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status = self.server.meddle(url.path) or 200
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            status = 401
        reply = self.server.answer(url.path, dict(parse_qsl(url.query))) if status == 200 else {}
        status = 404 if reply is None else status
        body = json.dumps(reply if status == 200 else {"error_code": "NO", "message": "no"})
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body.encode())
