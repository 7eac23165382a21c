"""Credentials for abfss:// and gs://. No emulator has the services that grant them, so fakes stand
in, and judge by what Microsoft's and Google's own Python SDKs would sign or send."""

import base64
import contextlib
import hashlib
import http.server
import json
import ssl
import subprocess
import sys
import threading
import time
import uuid
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.etree import ElementTree

import pyarrow as pa
import pytest
import requests
from azure.storage.blob import generate_account_sas
from azure.storage.filedatalake import UserDelegationKey, generate_directory_sas
from deltalake import write_deltalake
from google.auth import crypt, downscoped, impersonated_credentials, jwt
from google.auth.transport.requests import Request
from google.oauth2.credentials import Credentials

from tools import INSTALLED
from tools.emulators import ACCOUNT, ACCOUNT_KEY, HOST, Azurite, FakeGcs
from tools.program import Tarn
from tools.unity_server import UnityApi

ROWS = pa.table({"id": [1, 2, 3]})
ODD = "it's *$é+"
EMAIL = "tarn@project.iam.gserviceaccount.com"
LIFETIME_S = 900


@contextlib.contextmanager
def fake(answer, tls=None):
    """Yields the URL of a server that replies with answer(request): a status, headers, a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self)
            self.send_response_only(status)
            for name, value in ({"content-length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()


def as_json(status, body):
    return status, {"content-type": "application/json"}, json.dumps(body).encode()


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    certificate, key = (tmp_path_factory.mktemp("tls") / name for name in ("cert", "key"))
    command = "req -x509 -newkey rsa:2048 -nodes -subj /CN=tarn -addext subjectAltName=IP:127.0.0.1"
    openssl = [INSTALLED / "test/bin/openssl", *command.split(), "-out", certificate]
    subprocess.run([*openssl, "-keyout", key], check=True, capture_output=True)
    return certificate, key


def upload_table(put, path, folder):
    write_deltalake(folder, ROWS, mode="ignore")
    for file in sorted((file for file in folder.rglob("*") if file.is_file()), reverse=True):
        put(f"{path}/{file.relative_to(folder)}".lstrip("/"), file.read_bytes())


@contextlib.contextmanager
def serving(env, folder, root, cloud, options):
    """A server that mounts root/mount as main.s, and keeps its managed tables in root/storage."""
    flags = ["--mount", f"main.s={root}/mount", "--storage", f"{root}/storage"]
    with Tarn(env).serve(folder, *flags, "--credential-lifetime", f"{LIFETIME_S}s") as server:
        use_keys(server, root, cloud, options)
        server.catalog().create_namespace("own")
        yield server


def use_keys(server, url, cloud, options):
    escape = str.maketrans({"\\": "\\\\", "'": "\\'"})
    pairs = ", ".join(f"{name} '{value.translate(escape)}'" for name, value in options.items())
    server.sql(f"CREATE STORAGE CREDENTIAL keys TYPE {cloud} OPTIONS ({pairs})")
    server.sql(f"CREATE EXTERNAL LOCATION lake URL '{url}' WITH (STORAGE CREDENTIAL keys)")


def credentials_of(server, schema, table):
    return server.request(server.table_path(schema, table) + "/credentials")


def config_of(server, schema, table):
    reply = credentials_of(server, schema, table)
    assert reply.status == 200, reply.body
    [credential] = reply.json()["storage-credentials"]
    return credential["config"]


def unity_credentials(server, table, operation):
    api = UnityApi(server.port, server.token)
    wanted = {"table_id": api.ok("GET", f"tables/main.{table}")["table_id"], "operation": operation}
    return api.send("POST", "temporary-table-credentials", wanted)[1]


def lasts_the_lifetime(expiry_ms):
    return LIFETIME_S - 120 < int(expiry_ms) / 1000 - time.time() <= LIFETIME_S


# Azure


def entra_id(request):
    form = dict(parse_qsl(request.body.decode()))
    if (form["client_secret"], form["scope"]) != ("hush", "https://storage.azure.com/.default"):
        return as_json(401, {"error": "invalid_client", "error_description": "AADSTS7000215"})
    now = int(time.time())
    claims = {"aud": "https://storage.azure.com", "iss": "https://sts.windows.net/t/"}
    claims |= {"iat": now - 60, "nbf": now - 60, "exp": now + 3600}
    claims |= {"oid": str(uuid.uuid4()), "tid": str(uuid.uuid4())}
    parts = (json.dumps(part).encode() for part in ({"alg": "HS256"}, claims, "unchecked"))
    token = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    return as_json(200, {"access_token": token, "expires_in": 3600})


class HierarchicalAccount:
    """Stands before Azurite, and admits a directory's signature as Azure documents it."""

    def __init__(self, azurite, certificate):
        self.origin, self.certificate = azurite.url.removesuffix(f"/{ACCOUNT}"), certificate
        self.keys = []

    def __call__(self, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        if query.get("sr") == "d":
            if not self.admits(request.command, unquote(url.path), query):
                return 403, {"x-ms-error-code": "AuthenticationFailed"}, b""
            everything = generate_account_sas(ACCOUNT, ACCOUNT_KEY, "sco", "rwdl", "2200-01-01")
            query = {name: value for name, value in query.items() if not name.startswith("s")}
            query |= parse_qsl(everything)
        reply = requests.request(
            request.command,
            self.origin + url.path,
            params=query,
            headers=dict(request.headers),
            data=request.body,
            verify=self.certificate,
        )
        if query.get("comp") == "userdelegationkey":
            self.keep_key(ElementTree.fromstring(reply.content).findtext)
        headers = {name.lower(): value for name, value in reply.headers.items()}
        for name in ("transfer-encoding", "connection", "keep-alive"):
            headers.pop(name, None)
        return reply.status_code, headers, reply.content

    def keep_key(self, field):
        key = UserDelegationKey()
        for name in ("oid", "tid", "start", "expiry", "service", "version"):
            setattr(key, f"signed_{name}", field(f"Signed{name.title()}"))
        key.value = field("Value")
        self.keys.append(key)

    def admits(self, method, path, query):
        _, _, container, *parts = path.split("/")
        directory = "/".join((parts or query["prefix"].split("/"))[: int(query["sdd"])])
        signed = generate_directory_sas(
            ACCOUNT, container, directory, self.keys[-1], query["sp"], query["se"], protocol="https"
        )
        needed = {"PUT": "w", "DELETE": "d"}.get(method, "r")
        return dict(parse_qsl(signed)).items() <= query.items() and needed in query["sp"]


@pytest.fixture(scope="module")
def azure(tmp_path_factory, tls):
    with Azurite(tmp_path_factory.mktemp("azurite"), tls) as azurite, fake(entra_id, tls) as entra:
        env = azurite.env | {"AZURE_AUTHORITY_HOST": entra, "SSL_CERT_FILE": str(tls[0])}
        options = {"tenant_id": "t", "client_id": "c", "client_secret": "hush"}
        options |= {"account_name": ACCOUNT, "endpoint": azurite.url}
        yield SimpleNamespace(azurite=azurite, env=env, options=options)


# Python reads the certificates to trust once, so this runs in a process of its own.
PYICEBERG = """
import sys, pyarrow
from pyiceberg.catalog.rest import RestCatalog
catalog = RestCatalog("tarn", uri=sys.argv[1], token=sys.argv[2])
def load(name):
    table = catalog.load_table(name)
    assert table.io.properties["adls.account-host"].startswith("127.0.0.1:")
    assert table.io.properties["adls.sas-token.tarntest"]
    return table
load("own.m").append(pyarrow.table({"id": [4, 5]}))
print(*(load(name).scan().to_arrow()["id"].to_pylist() for name in ("s.t", "own.m")))
"""


def test_azure_signs_for_one_directory(azure, tls, tmp_path):
    account = HierarchicalAccount(azure.azurite, tls[0])
    for name in ("t", "t2"):
        upload_table(azure.azurite.put, f"deep/mount/{name}", tmp_path / "t")
    root = f"{Azurite.root}/deep"
    with (
        fake(account, tls) as url,
        serving(
            azure.env, tmp_path, root, "AZURE", azure.options | {"endpoint": f"{url}/{ACCOUNT}"}
        ) as server,
    ):

        def status(method, path, config):
            target = f"{url}/{ACCOUNT}/lake/deep/{quote(path)}?{config[f'adls.sas-token.{HOST}']}"
            headers = {"x-ms-blob-type": "BlockBlob"}
            return requests.request(method, target, headers=headers, verify=tls[0]).status_code

        published = config_of(server, "s", "t")
        first_commit = f"_delta_log/{0:020}.json"
        assert status("GET", f"mount/t/{first_commit}", published) == 200
        assert status("GET", f"mount/t2/{first_commit}", published) == 403
        assert status("PUT", "mount/t/new", published) == 403
        assert published[f"adls.sas-token.{ACCOUNT}"] == published[f"adls.sas-token.{HOST}"]
        assert lasts_the_lifetime(published[f"adls.sas-token-expires-at-ms.{HOST}"])

        server.catalog().create_table("own.odd", ROWS.schema, f"{root}/storage/{ODD}")
        managed = config_of(server, "own", "odd")
        assert status("PUT", f"storage/{ODD}/new", managed) == 201
        assert status("PUT", f"storage/{ODD}2/new", managed) == 403

        token = unity_credentials(server, "s.t", "READ")["azure_user_delegation_sas"]["sas_token"]
        assert status("GET", f"mount/t/{first_commit}", {f"adls.sas-token.{HOST}": token}) == 200
        server.sql("CREATE TABLE own.delta (id INT)")
        assert "/_iceberg" in unity_credentials(server, "own.delta", "READ_WRITE")["message"]

        server.catalog().create_table("own.m", ROWS.schema)
        command = [sys.executable, "-c", PYICEBERG, server.rest_uri, server.token]
        run = subprocess.run(command, env={"SSL_CERT_FILE": tls[0]}, capture_output=True, text=True)
        assert run.stdout == "[1, 2, 3] [4, 5]\n", run.stderr
        assert len(account.keys) == 1


def test_azure_vends_nothing_wider_where_there_are_no_directories(azure, tmp_path):
    upload_table(azure.azurite.put, "flat/mount/t", tmp_path / "t")
    with serving(azure.env, tmp_path, f"{Azurite.root}/flat", "AZURE", azure.options) as server:
        assert not [name for name in server.catalog().load_table("s.t").config if "sas" in name]
        assert "hierarchical namespace" in credentials_of(server, "s", "t").body.decode()


def test_azurite_itself_takes_the_signature_of_a_table_that_fills_a_container(azure, tls, tmp_path):
    azure.azurite.service.create_container("whole")
    upload_table(lambda *file: azure.azurite.put(*file, "whole"), "", tmp_path / "t")
    url = f"abfss://whole@{HOST}"
    with Tarn(azure.env).serve(tmp_path, "--mount", f"main.s={url}") as server:
        use_keys(server, url, "AZURE", azure.options)
        [(_, name)] = server.catalog().list_tables("s")
        token = config_of(server, "s", name)[f"adls.sas-token.{HOST}"]
    for method, container, expected in [
        ("GET", "whole", 200),
        ("DELETE", "whole", 403),
        ("GET", "lake", 403),
    ]:
        target = f"{azure.azurite.url}/{container}/_delta_log/{0:020}.json?{token}"
        assert requests.request(method, target, verify=tls[0]).status_code == expected


def test_sql_reads_azure_over_tls_by_a_delegated_signature(azure, tmp_path):
    upload_table(azure.azurite.put, "sql/mount/t", tmp_path / "t")
    with serving(
        azure.env, tmp_path, f"{azure.azurite.root}/sql", "AZURE", azure.options
    ) as server:
        assert server.sql("SELECT sum(id) AS n FROM s.t") == [{"n": "6"}]


def test_azure_says_why_it_cannot_sign_in(azure, tmp_path):
    options = azure.options | {"client_secret": "stale-secret"}
    with serving(azure.env, tmp_path, f"{Azurite.root}/stale", "AZURE", options) as server:
        with pytest.raises(Exception, match=r"AADSTS7000215.*client_secret") as refusal:
            server.catalog().create_table("own.m", ROWS.schema)
        assert "stale-secret" not in f"{refusal.value}{server.stderr}"


# Google


class GoogleTokens:
    """IAM's generateAccessToken and the token exchange. It keeps the last request to each."""

    def __init__(self):
        self.refuse = False

    def __call__(self, request):
        if request.path == "/v1/token":
            self.exchange = dict(parse_qsl(request.body.decode()))
            # Google's SDK escapes this twice.
            self.exchange["options"] = json.loads(unquote(self.exchange["options"]))
            return as_json(200, {"access_token": "narrow", "expires_in": 3599})
        if self.refuse:
            return as_json(403, {"error": {"code": 403, "message": "Permission denied"}})
        self.bearer = request.headers["Authorization"].removeprefix("Bearer ")
        self.generate = unquote(request.path), json.loads(request.body)
        return as_json(200, {"accessToken": "wide", "expireTime": "2100-01-01T00:00:00Z"})


def ask_as_googles_sdk(url, role, literal):
    """Has the SDK ask for a token for the folder whose name is `literal` in CEL."""
    path = f"/v1/projects/-/serviceAccounts/{EMAIL}:generateAccessToken"
    wide = impersonated_credentials.Credentials(
        Credentials("own"),
        EMAIL,
        ["https://www.googleapis.com/auth/cloud-platform"],
        lifetime=LIFETIME_S,
        iam_endpoint_override=url + path,
    )
    condition = (
        f"resource.name.startsWith('projects/_/buckets/lake/objects/{literal}/') || "
        f"api.getAttribute('storage.googleapis.com/objectListPrefix', '').startsWith('{literal}/')"
    )
    rule = downscoped.AccessBoundaryRule(
        "//storage.googleapis.com/projects/_/buckets/lake",
        [f"inRole:roles/storage.{role}"],
        downscoped.AvailabilityCondition(condition),
    )

    def send(method="GET", **request):
        """Whatever host the SDK names, only the fake is asked."""
        return Request()(url + urlsplit(request.pop("url")).path, method, **request)

    downscoped.Credentials(wide, downscoped.CredentialAccessBoundary([rule])).refresh(send)


def test_google_is_asked_what_its_own_sdk_would_ask(tls, tmp_path):
    tokens = GoogleTokens()
    with FakeGcs(tmp_path / "gcs") as gcs, fake(tokens) as url:
        upload_table(gcs.put, "a/mount/t", tmp_path / "t")
        key = {"type": "service_account", "client_email": EMAIL, "token_uri": url}
        key |= {"private_key_id": "1", "private_key": tls[1].read_text()}
        options = {"service_account_key": json.dumps(key), "endpoint": gcs.url}
        options |= {"iam_endpoint": url, "sts_endpoint": url}
        with serving(gcs.env, tmp_path, "gs://lake/a", "GCS", options) as server:
            tokens.refuse = True
            assert b"serviceAccountTokenCreator" in credentials_of(server, "s", "t").body
            tokens.refuse = False
            catalog = server.catalog()
            catalog.create_table("own.odd", ROWS.schema, f"gs://lake/a/storage/{ODD}")
            for table, role, literal in [
                (("own", "odd"), "objectUser", r"a/storage/it\'s *$é+"),
                (("s", "t"), "objectViewer", "a/mount/t"),
            ]:
                config = config_of(server, *table)
                assert (config["gcs.oauth2.token"], config["gcs.service.host"]) == (
                    "narrow",
                    gcs.url,
                )
                assert lasts_the_lifetime(config["gcs.oauth2.token-expires-at"])
                assert jwt.decode(tokens.bearer, tls[0].read_text())["iss"] == EMAIL
                path, generate = tokens.generate
                exchange = tokens.exchange
                ask_as_googles_sdk(url, role, literal)
                assert (path, generate | {"delegates": None}) == tokens.generate
                assert exchange == tokens.exchange
            server.sql("CREATE TABLE own.delta (id INT) LOCATION 'gs://lake/a/storage/d'")
            given = unity_credentials(server, "own.delta", "READ_WRITE")
            assert given["gcp_oauth_token"] == {"oauth_token": "narrow"}
            view = "projects/_/buckets/lake/objects/a/storage/d/_iceberg/"
            assert f"&& !(resource.name.startsWith('{view}')" in json.dumps(tokens.exchange)
            published = catalog.load_table("s.t")
            assert published.io.properties["gcs.service.host"] == gcs.url
            assert published.scan().to_arrow() == ROWS


def is_signed_by(certificate, request):
    """Google's V4 signature of a URL, as its documentation defines it."""
    url = urlsplit(request.path)
    query = dict(parse_qsl(url.query))
    signature = bytes.fromhex(query.pop("X-Goog-Signature"))
    pairs = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items()))
    host = f"host:{request.headers['Host']}\n"
    canonical = "\n".join([request.command, url.path, pairs, host, "host", "UNSIGNED-PAYLOAD"])
    scope = query["X-Goog-Credential"].partition("/")[2]
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    text = "\n".join(["GOOG4-RSA-SHA256", query["X-Goog-Date"], scope, digest])
    return crypt.verify_signature(text, signature, certificate.read_text())


def test_sql_reads_google_by_signed_urls(tls, tmp_path):
    admitted = []

    def front(request):
        path = request.path
        if "X-Goog-Signature" in path:
            if not is_signed_by(tls[0], request):
                return 403, {}, b""
            admitted.append(name := unquote(urlsplit(path).path).removeprefix("/lake/"))
            path = f"/download/storage/v1/b/lake/o/{quote(name, safe='')}?alt=media"
        headers = {name: request.headers[name] for name in ("Range", "Content-Type")}
        reply = requests.request(
            request.command, gcs.url + path, data=request.body, headers=headers
        )
        kept = {k: v for k, v in reply.headers.lower_items() if k != "transfer-encoding"}
        return reply.status_code, kept, reply.content

    with FakeGcs(tmp_path / "gcs") as gcs, fake(front) as url:
        upload_table(gcs.put, f"a/{ODD}/t", tmp_path / "t")
        key = {"type": "service_account", "client_email": EMAIL, "token_uri": url}
        key |= {"private_key_id": "1", "private_key": tls[1].read_text()}
        options = {"service_account_key": json.dumps(key), "endpoint": url}
        options |= {"iam_endpoint": url, "sts_endpoint": url}
        with Tarn(gcs.env).serve(tmp_path, "--mount", f"main.s=gs://lake/a/{ODD}") as server:
            use_keys(server, "gs://lake/a", "GCS", options)
            assert server.sql("SELECT sum(id) AS n FROM s.t") == [{"n": "6"}]
    assert {name.rpartition("/")[0] for name in admitted} == {f"a/{ODD}/t"}
