"""An Iceberg REST catalog on loopback that says whatever a test wants it to."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes
    port: int  # the client's

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))


def failure(status, message, **headers):
    return status, {"error": {"message": message, "type": "Exception", "code": status}}, headers


class Remote(ThreadingHTTPServer):
    """`tables` maps (level, ..., name) to a LoadTableResult. Names match in one letter case.

    `intercept(request)` may return (status, body, headers) in place of the honest reply.
    """

    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.tables, self.seen, self.page_size = {}, [], None
        self.config = {"defaults": {}, "overrides": {"prefix": "house"}}
        self.intercept = lambda request: None
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *details):
        self.released.set()
        self.shutdown()
        super().__exit__(*details)

    def handle_error(self, request, address):
        """Tarn hangs up on a reply that is too slow or too large."""

    def stall(self, request):
        self.released.wait()

    def page(self, request, member, items):
        start = int(request.query.get("pageToken", "at 0").removeprefix("at "))
        end = start + (self.page_size or len(items))
        token = f"at {end}" if end < len(items) else None
        return 200, {member: items[start:end], "next-page-token": token}, {}

    def answer(self, request):
        if request.path == "/v1/config":
            return 200, self.config, {}
        _, found, rest = request.path.partition("/namespaces")
        spaces = sorted({name[:end] for name in self.tables for end in range(1, len(name))})
        text, *more = map(unquote, rest[1:].split("/"))
        space = tuple(filter(None, request.query.get("parent", text).split("\x1f")))
        if not found or (space and space not in spaces):
            return failure(404, "no such namespace")
        if not text:
            return self.page(request, "namespaces", [s for s in spaces if s[:-1] == space])
        if not more:
            return 200, {"namespace": space, "properties": {"comment": "remote"}}, {}
        if more == ["tables"]:
            names = [{"namespace": space, "name": n[-1]} for n in self.tables if n[:-1] == space]
            return self.page(request, "identifiers", names)
        if (table := self.tables.get((*space, more[1]))) is None:
            return failure(404, "no such table")
        tag = f'"{hash(json.dumps(table))}"'
        if request.headers["If-None-Match"] == tag:
            return 304, b"", {}
        return 200, table, {"ETag": tag}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Seen(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.seen.append(request)
        status, body, headers = self.server.intercept(request) or self.server.answer(request)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET
