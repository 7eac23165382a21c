"""A server whose tables are on MinIO, and principals that hold no key to it."""

import contextlib
import itertools
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyarrow import fs

from tools.minio import BUCKET, KEY, REGION, SECRET
from tools.program import REST_PATH

from api import Api, path_of

VEND = {"X-Iceberg-Access-Delegation": "vended-credentials"}
SIGN = {"X-Iceberg-Access-Delegation": "remote-signing"}
ROWS = [(1, "one"), (2, "two")]
WAY_IN = "USE SCHEMA, EXTERNAL USE SCHEMA"
NUMBERS = itertools.count()


def fresh(word):
    return f"{word}{next(NUMBERS)}"


class Lakehouse:
    """main.gold is mounted, and holds `orders`. main.lake is for Iceberg tables."""

    def __init__(self, server, minio, root):
        self.server, self.minio, self.root = server, minio, root
        self.sql, self.admin = server.sql, Api(server)
        self.admin.create_namespace("lake")
        self.write_delta("gold/orders")

    @staticmethod
    @contextlib.contextmanager
    def start(tarn, minio, folder, *flags):
        root = f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"
        flags = ["--storage", "$/storage", "--mount", "main.gold=$/gold", *flags]
        with tarn.serve(folder, *(flag.replace("$", root) for flag in flags)) as server:
            yield Lakehouse(server, minio, root)

    def write_delta(self, path):
        rows = pa.table(list(zip(*ROWS, strict=True)), names=["id", "name"])
        write_deltalake(f"{self.root}/{path}", rows, storage_options=self.minio.storage_options)

    def put(self, url, data=b"x"):
        self.minio.put(url.removeprefix("s3://"), data)

    def principal(self, gold="SELECT", lake="CREATE TABLE"):
        """With these privileges on the two schemas."""
        principal = Principal(self.server)
        principal.grant("USE CATALOG", "CATALOG main")
        for schema, privileges in {"gold": gold, "lake": lake}.items():
            principal.grant(", ".join(filter(None, [WAY_IN, privileges])), f"SCHEMA main.{schema}")
        return principal

    def location(self, **options):
        """A new external location, with MinIO's keys unless `options` differ: its name and URL."""
        name = fresh("place")
        keys = {"endpoint": self.minio.url, "region": REGION, "access_key_id": KEY}
        keys |= {"secret_access_key": SECRET, **options}
        pairs = ", ".join(f"{key} '{value}'" for key, value in keys.items())
        url = f"{self.root}/{name}"
        self.sql(f"CREATE STORAGE CREDENTIAL {name} TYPE S3 OPTIONS ({pairs})")
        self.sql(f"CREATE EXTERNAL LOCATION {name} URL '{url}' WITH (STORAGE CREDENTIAL {name})")
        return name, url


class Principal:
    """Api takes it in place of the server."""

    def __init__(self, server):
        self.server, self.request, self.name = server, server.request, fresh("engine")
        (row,) = server.sql(f"CREATE SERVICE PRINCIPAL {self.name}")
        self.id, self.secret = row["client_id"], row["client_secret"]
        self.token = server.sql(f"CREATE TOKEN FOR {self.name}")[0]["token"]
        self.api = Api(self)

    def grant(self, privileges, securable):
        self.server.sql(f"GRANT {privileges} ON {securable} TO {self.name}")

    def revoke(self, privileges, securable):
        self.server.sql(f"REVOKE {privileges} ON {securable} FROM {self.name}")

    def load(self, table, root=REST_PATH, headers=VEND):
        return Api(self, root=root).ok("GET", path_of(table), headers=headers)

    def create(self, table, **fields):
        return self.api.ok(*self.api.creation(table, **fields), headers=VEND)


class Bucket:
    """MinIO, as the holder of one vended credential meets it."""

    def __init__(self, config):
        self.fs = fs.S3FileSystem(
            access_key=config["s3.access-key-id"],
            secret_key=config["s3.secret-access-key"],
            session_token=config["s3.session-token"],
            region=config["s3.region"],
            endpoint_override=config["s3.endpoint"],
            allow_delayed_open=True,
        )

    def powers(self, url):
        """What MinIO allows on an object that exists. It is gone if deleting was allowed."""
        path = url.removeprefix("s3://")

        def write():
            with self.fs.open_output_stream(path + ".new", compression=None) as out:
                out.write(b"x")

        attempts = {
            "read": lambda: self.fs.open_input_file(path).read(),
            "list": lambda: self.fs.get_file_info(fs.FileSelector(path.rpartition("/")[0])),
            "write": write,
            "delete": lambda: self.fs.delete_file(path),
        }
        allowed = set()
        for name, attempt in attempts.items():
            try:
                attempt()
                allowed.add(name)
            except OSError as error:
                if "ACCESS_DENIED" not in str(error):
                    pytest.fail(f"{name} {url}: {error}")
        return allowed


@contextlib.contextmanager
def broken_sts(status):
    """The URL of an STS that gives every request this status."""

    class Request(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
