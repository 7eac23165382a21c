"""An S3 endpoint on loopback that passes requests to MinIO, and spoils those that a test picks."""

import contextlib
import http.client
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tools.program import Tarn


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.number = len(self.server.requests)
            self.server.requests.append(f"{self.command} {self.path}")
            fault = self.server.fault(self)
        (fault or answer)(self)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = serve

    def forward(self):
        """The Host header goes as it came, since it is signed."""
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as minio:
            minio.request(self.command, self.path, self.body, dict(self.headers))
            reply = minio.getresponse()
            return reply.status, dict(reply.headers), reply.read()

    def reply(self, status, headers, body):
        headers.pop("Transfer-Encoding", None)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def handle(self):
        with contextlib.suppress(ConnectionError):  # the client gave up, or was killed
            super().handle()

    @property
    def publishes(self):
        return self.command == "PUT" and self.path.endswith(".metadata.json")


def answer(request):
    request.reply(*request.forward())


def error(status, code):
    body = f"<Error><Code>{code}</Code><Message>on purpose</Message></Error>".encode()
    return lambda request: request.reply(status, {}, body)


def hang_up(request):
    request.close_connection = True


def cut_short(request):
    status, headers, body = request.forward()
    request.reply(status, {"Content-Length": len(body), **headers}, body[: len(body) // 2])
    hang_up(request)


def never_answer(request):
    request.rfile.read()


def after_acting(fault):
    return lambda request: (request.forward(), fault(request))


def delay(seconds):
    return lambda request: (time.sleep(seconds), answer(request))


class Flaky(ThreadingHTTPServer):
    """`fault(request)` returns what to do in place of answering it, or None."""

    request_queue_size = 1024

    def __init__(self, minio):
        super().__init__(("127.0.0.1", 0), Request)
        self.upstream, self.lock, self.requests = minio.address, threading.Lock(), []
        self.fault = lambda request: None
        self.tarn = Tarn({**minio.env, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}"})
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
