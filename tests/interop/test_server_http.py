"""The server as an operator meets it: tokens, limits, TLS, logs, starting and stopping."""

import http.client
import json
import socket
import ssl
import stat
import subprocess

import pytest

from tools import INSTALLED
from tools.processes import wait_for
from tools.program import REST_PATH, Tarn

from api import Api, log_lines

CONFIG = f"{REST_PATH}/v1/config"
NAMESPACES = f"{REST_PATH}/v1/catalogs/main/namespaces"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Tarn().serve(tmp_path_factory.mktemp("server")) as server:
        yield server


def head(server, *lines, request=f"POST {NAMESPACES}"):
    lines = (f"{request} HTTP/1.1", f"Authorization: Bearer {server.token}", *lines)
    return "".join(line + "\r\n" for line in (*lines, "")).encode()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def answer(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read().decode()


def exchange(server, data):
    with connect(server) as connection:
        connection.sendall(data)
        return answer(connection)


def test_only_the_probes_need_no_token(server):
    requests = [("GET", path) for path in (CONFIG, "/metrics", "/no/such/path")]
    for endpoint in server.request(CONFIG).json()["endpoints"]:
        method, path = endpoint.replace("{plan-id}", "p").split()
        path = path.format(prefix="catalogs/main", namespace="n", table="t", view="v")
        requests.append((method, REST_PATH + path))
    wrong = ("Bearer ", f"Bearer {server.token[:-1]}", f"Bearer {server.token}0", server.token)
    for method, path in requests:
        for headers in ({}, *({"Authorization": value} for value in wrong)):
            assert server.request(path, method, headers).status == 401, (path, headers)
    assert [server.request(path, headers={}).status for path in ("/healthz", "/readyz")] == [
        200
    ] * 2
    assert server.token[:-1] not in server.stderr


def test_only_its_owner_can_read_the_home(sqlite, serve):
    server = serve()
    assert stat.S_IMODE(server.home.stat().st_mode) == 0o700
    modes = {f.name: stat.S_IMODE(f.stat().st_mode) for f in server.home.iterdir() if f.is_file()}
    database = (f"metastore.db{suffix}" for suffix in ("", "-wal", "-shm", "-lock"))
    assert modes == dict.fromkeys(("admin.token", "encryption.key", *database), 0o600)


def test_requests_past_a_limit_are_refused_by_name(server):
    chunk = b"100000\r\n" + b" " * 2**20 + b"\r\n"
    nested, wide = b"[" * 100_000, b'{"x": [' + b"0," * 10**6 + b"0]}"
    for data, status, reason in (
        (head(server, f"Content-Length: {2**24 + 1}"), 413, "over 16"),
        (head(server, "Transfer-Encoding: chunked") + chunk * 17, 413, "over 16"),
        (head(server, *[f"X-Filler: {'x' * 1000}"] * 70), 431, "over 64"),
        (head(server, f"Content-Length: {len(nested)}") + nested, 400, "400 levels"),
        (head(server, f"Content-Length: {len(wide)}") + wide, 400, "1000000 JSON values"),
        (head(server, "Content-Length: 1", "Content-Length: 2"), 400, "not a valid HTTP"),
        (b"\x16\x03\x01 hello\r\n\r\n", 400, "not a valid HTTP"),
    ):
        got, body = exchange(server, data)
        assert got == status
        assert reason in json.loads(body)["error"]["message"]


def test_a_stranger_is_refused_before_it_sends_a_body(server):
    data = f"POST {NAMESPACES} HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n".encode()
    assert exchange(server, data)[0] == 401


def test_chunked_continued_and_pipelined_requests(server):
    body = b'{"namespace": ["chunked"]}'
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(head(server, "Transfer-Encoding: chunked", "Expect: 100-continue"))
        assert replies.readline() == b"HTTP/1.1 100 Continue\r\n"
        chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
        exists = head(server, request=f"HEAD {NAMESPACES}/chunked")
        absent = head(server, "Connection: close", request=f"HEAD {NAMESPACES}/absent")
        connection.sendall(chunks + exists + absent)
        parts = replies.read().split(b"HTTP/1.1 ")[1:]
    assert [int(part[:3]) for part in parts] == [200, 204, 404]
    assert parts[-1].endswith(b"\r\n\r\n")


def test_a_request_is_logged_and_counted(server):
    api, series = Api(server), 'tarn_http_requests_total{route="dropNamespace",status="204"}'
    api.create_namespace("logged")
    before = api.metric(series) or 0
    request_id = api.send("DELETE", "namespaces/logged").headers["X-Request-Id"]
    (line,) = wait_for(
        lambda: [line for line in log_lines(server, "request") if line["request_id"] == request_id],
        "the request's line",
    )
    assert (line["principal"], line["method"], line["status"]) == ("admin", "DELETE", 204)
    assert api.metric(series) == before + 1


def test_a_stop_lets_the_request_in_hand_finish(tmp_path):
    body = b'{"namespace": ["late"]}'
    with Tarn().serve(tmp_path) as server, connect(server) as busy, connect(server) as idle:
        busy.sendall(head(server, f"Content-Length: {len(body)}", "Expect: 100-continue"))
        assert busy.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        assert idle.recv(1) == b""
        busy.sendall(body)
        assert answer(busy)[0] == 200
        assert server.process.wait(20) == 0
    with Tarn().serve(tmp_path) as again:
        assert again.token == server.token
        assert again.catalog().list_namespaces() == [("late",)]


def test_tls_set_through_the_environment(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    command = "req -x509 -newkey ed25519 -nodes -subj /CN=tarn -addext subjectAltName=IP:127.0.0.1"
    files = ("-keyout", key, "-out", certificate)
    openssl = [INSTALLED / "test/bin/openssl", *command.split(), *files]
    subprocess.run(openssl, check=True, capture_output=True)
    settings = {
        "TARN_HOME": str(tmp_path / "home"),
        "TARN_LISTEN": "127.0.0.1:0",
        "TARN_MOUNT": f"main.a={tmp_path}/a;main.b={tmp_path}/b",
        "TARN_TLS_CERT": str(certificate),
        "TARN_TLS_KEY": str(key),
    }
    with Tarn(settings).start(tmp_path, "serve") as server:
        line = server.wait_until(lambda: server.stdout, "the server to listen")
        context = ssl.create_default_context(cafile=certificate)
        connection = http.client.HTTPSConnection(line.split("https://")[1].strip(), context=context)
        headers = {"Authorization": f"Bearer {(tmp_path / 'home/admin.token').read_text()}"}
        large = {"namespace": ["c"], "properties": {"k": "v" * 500_000}}
        connection.request("POST", NAMESPACES, json.dumps(large), headers)
        assert json.load(connection.getresponse()) == large
        connection.request("GET", NAMESPACES, headers=headers)
        assert json.load(connection.getresponse())["namespaces"] == [["a"], ["b"], ["c"]]


def test_bad_settings_are_refused_with_their_cure(sqlite, serve, tmp_path):
    server = serve()
    for flags, cure in {
        ("--listen", "0.0.0.0:0"): "--allow-plain-http",
        ("--listen", "8181"): "127.0.0.1:8181",
        ("--listen", f"127.0.0.1:{server.port}"): "another address",
        ("--home", server.home): "a server is using this home",
        ("--tls-cert", tmp_path / "absent"): "--tls-key",
        ("--mount", f"main={tmp_path}"): "main.sales=",
        ("--mount", f"a.b={tmp_path}", "--mount", f"A.B={tmp_path}"): "mounted twice",
        ("--max-lag", "soon"): "or none",
    }.items():
        tarn = Tarn({"TARN_HOME": str(tmp_path), "TARN_LISTEN": "127.0.0.1:0"})
        assert cure in tarn.refusal("serve", *flags)
