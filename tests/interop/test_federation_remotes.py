"""Foreign catalogs whose remote signs in, pages, stalls, limits, lies or renames."""

import copy
import glob
import hashlib
import hmac
import json
import random
import socket
import ssl
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote

import pyarrow as pa
import pytest
from lakehouse import Principal, fresh
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from remote import Remote, failure

from tools import INSTALLED
from tools.processes import wait_for
from tools.program import SqlError, Tarn

from api import Api, path_of

SECRET = "hush-4f9a1c"


def link(server, lake, remote, options="", paths="theirs"):
    """The name of a new foreign catalog, and of its connection."""
    name = fresh("far")
    server.sql(f"CREATE CONNECTION {name} TYPE ICEBERG_REST OPTIONS (uri '{remote.url}'{options})")
    server.sql(
        f"CREATE FOREIGN CATALOG {name} USING CONNECTION {name} "
        f"OPTIONS (authorized_paths '{lake}/{paths}', storage_root '{lake}/root')"
    )
    return name


class Site:
    """A server with the external location `lake`, and a second that only writes tables there."""

    def __init__(self, server, writer, lake):
        self.server, self.sql, self.writer, self.lake = server, server.sql, writer, lake
        for each in (server, writer):
            each.sql(f"CREATE EXTERNAL LOCATION lake URL '{lake}'")
            each.sql("CREATE SCHEMA s")
        self.sql("CREATE FUNCTION s.hide(x STRING) RETURN '***'")
        self.plain = self.write("SELECT 1 AS id")

    def write(self, query, folder="theirs"):
        """The LoadTableResult of a new table."""
        name = fresh("t")
        location = f"{self.lake}/{folder}/{name}"
        self.writer.sql(
            f"CREATE EXTERNAL TABLE s.{name} USING ICEBERG LOCATION '{location}' AS {query}"
        )
        return Api(self.writer).load(f"s.{name}")

    def link(self, remote, *options, **paths):
        return link(self.server, self.lake, remote, *options, **paths)

    def unlink_all(self):
        """Or the server would go on calling ports that are no longer this test's."""
        for (name,) in self.rows("SHOW CATALOGS LIKE 'far*'"):
            self.sql(f"DROP CATALOG {name}")

    def rows(self, query, token=None):
        return [tuple(row.values()) for row in self.sql(query, token)]

    def refusal(self, statement, token=None):
        with pytest.raises(SqlError) as caught:
            self.sql(statement, token)
        return str(caught.value)

    def reader(self, far, privileges="USE SCHEMA"):
        reader = Principal(self.server)
        reader.grant(f"USE CATALOG, {privileges}", f"CATALOG {far}")
        return reader


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("federation")
    with Tarn().serve(folder / "ours") as server, Tarn().serve(folder / "writer") as writer:
        yield Site(server, writer, (folder / "lake").as_uri())


@pytest.fixture
def remote(site):
    with Remote() as remote:
        remote.tables["s", "t"] = site.plain
        yield remote
        site.unlink_all()


def changed(table, **members):
    table = copy.deepcopy(table)
    table["metadata"].update({name.replace("_", "-"): value for name, value in members.items()})
    return table


def test_an_unchanged_table_costs_one_conditional_request_on_a_kept_connection(site, remote):
    far = site.link(remote, f", token '{SECRET}', warehouse 'a b'")
    assert site.rows(f"TABLE {far}.s.t") == [("1",)]
    assert remote.seen[0].target == "/v1/config?warehouse=a%20b"
    earlier = len(remote.seen)
    Api(site.server, far).load("s.t")
    assert site.rows(f"TABLE {far}.s.t") == [("1",)]
    later = remote.seen[earlier:]
    assert [r.target for r in later] == ["/v1/house/namespaces/s/tables/t"] * 2
    assert all(r.headers["If-None-Match"] for r in later)
    assert len({r.port for r in remote.seen}) == 1
    assert {r.headers["Authorization"] for r in remote.seen} == {f"Bearer {SECRET}"}


def test_oauth_tokens_are_renewed_when_they_expire_or_are_refused(site, remote):
    issued, lifetime = [], [3600]

    def guard(request):
        if request.path == "/token":
            assert dict(parse_qsl(request.body.decode())) == {
                "grant_type": "client_credentials",
                "client_id": "me",
                "client_secret": f"{SECRET}&+",
                "scope": "all-apis",
            }
            issued.append(uuid.uuid4().hex)
            return 200, {"access_token": issued[-1], "expires_in": lifetime[0]}, {}
        if request.headers["Authorization"] != f"Bearer {issued[-1]}":
            return failure(401, "expired")

    remote.intercept = guard
    oauth = f"client_id 'me', client_secret '{SECRET}&+', oauth2_server_uri '{remote.url}/token'"
    api = Api(site.server, site.link(remote, f", {oauth}, scope 'all-apis'"))
    api.load("s.t")
    api.load("s.t")
    assert len(issued) == 1
    issued.append("revoked")
    lifetime[0] = 0
    api.load("s.t")
    assert len(issued) == 3
    remote.seen.clear()
    api.load("s.t")
    assert [r.method for r in remote.seen] == ["POST", "GET"]


def test_https_is_verified(site, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "req -x509 -newkey ed25519 -nodes -subj /CN=remote -addext subjectAltName=IP:127.0.0.1"
    command = [INSTALLED / "cxx/bin/openssl", *make.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Remote(tls) as remote:
        remote.tables["s", "t"] = site.plain
        assert "certificate" in site.refusal(f"TABLE {site.link(remote)}.s.t")
        assert not remote.seen
        trusting = site.link(remote, f", ca_file '{certificate}'")
        assert site.rows(f"TABLE {trusting}.s.t") == [("1",)]
        site.unlink_all()


def sigv4(request, secret, scope):
    """As AWS's "Create a signed AWS API request" has it, for any service but S3."""
    names = request.headers["Authorization"].split("SignedHeaders=")[1].split(",")[0]
    query = sorted(request.query.items())
    canonical = [
        request.method,
        quote(request.path),
        "&".join(f"{name}={quote(value, safe='')}" for name, value in query),
        "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";")),
        names,
        hashlib.sha256(request.body).hexdigest(),
    ]
    date = request.headers["x-amz-date"]
    scope = f"{date[:8]}/{scope}/aws4_request"
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return f"AWS4-HMAC-SHA256 Credential=id/{scope}, SignedHeaders={names}, Signature={key.hex()}"


def test_requests_to_glue_are_signed(site, remote):
    remote.config["overrides"]["prefix"] = "catalogs/123456789012:s3tablescatalog%2Fbucket"
    remote.tables["s", "in", "a b"] = remote.tables["s", "too", "t"] = site.plain
    remote.page_size = 1
    keys = f"aws_access_key_id 'id', aws_secret_access_key '{SECRET}', aws_session_token 'st'"
    far = site.link(remote, f", aws_region 'ap-southeast-2', {keys}")
    assert site.rows(f"TABLE {far}.s.`in`.`a b`") == [("1",)]
    assert remote.seen[-1].path.startswith("/v1/catalogs/123456789012:s3tablescatalog%2Fbucket/")
    assert any(len(request.query) == 2 for request in remote.seen)
    for request in remote.seen:
        assert request.headers["Authorization"] == sigv4(request, SECRET, "ap-southeast-2/glue")
        assert request.headers["x-amz-security-token"] == "st"


def test_no_reply_sends_tarn_or_its_secrets_elsewhere(site, remote):
    with Remote() as other:
        lures = {"uri": other.url, "oauth2-server-uri": other.url, "token": "theirs"}
        lures |= {"credential": "a:b", "s3.endpoint": other.url, "header.X-Lure": "1"}
        remote.config = {"defaults": lures, "overrides": {**lures, "prefix": f"@{other.url}?#"}}
        credentials = [{"prefix": "s3://", "config": lures}]
        remote.tables["s", "t"] = site.plain | {"config": lures, "storage-credentials": credentials}
        far = site.link(remote, f", token '{SECRET}'")
        assert other.url not in json.dumps(Api(site.server, far).load("s.t"))
        assert {r.headers["Authorization"] for r in remote.seen} == {f"Bearer {SECRET}"}
        assert not any("X-Lure" in r.headers for r in remote.seen)

        remote.intercept = lambda request: (307, b"", {"Location": other.url + request.target})
        assert "redirect" in site.refusal(f"TABLE {far}.s.t")
        assert "redirect" in site.refusal(f"TABLE {site.link(remote, ", credential 'a:b'")}.s.t")
        assert not other.seen

    remote.intercept = lambda request: failure(403, f"bad {request.headers['Authorization']}")
    assert "403): bad Bearer (secret)" in Api(site.server, far).refusal(403, "GET", path_of("s.t"))
    remote.intercept = lambda request: None
    for prefix in "../../admin", "a/%2e%2E/%2e%2e", "..%2F..":
        remote.config["overrides"]["prefix"] = prefix
        assert "prefix leads out" in site.refusal(f"REFRESH FOREIGN CATALOG {far}")

    shown = [site.sql("SHOW AUDIT LIMIT 10000"), site.sql("SHOW CONNECTIONS"), site.server.stderr]
    assert SECRET not in str(shown)
    for file in site.server.home.glob("metastore*"):
        assert SECRET.encode() not in file.read_bytes()


def test_pages_are_followed_and_endless_ones_are_not(site, remote):
    names = [f"t{n:02}" for n in range(25)]
    remote.tables = {("s", name): site.plain for name in reversed(names)}
    remote.page_size = 4
    far = site.link(remote)
    api = Api(site.server, far)
    assert api.tables("s") == names
    first = api.ok("GET", "namespaces/s/tables?pageToken=&pageSize=20")
    second = api.ok("GET", f"namespaces/s/tables?pageToken={first['next-page-token']}&pageSize=20")
    assert [table["name"] for table in second["identifiers"]] == names[20:]

    remote.intercept = lambda request: (200, {"identifiers": [], "next-page-token": "again"}, {})
    assert "in a circle" in api.refusal(400, "GET", "namespaces/s/tables")
    hasty = site.link(remote, ", timeout '200ms'")
    remote.intercept = lambda request: (
        "/namespaces" in request.path
        and ((200, {"namespaces": [], "next-page-token": uuid.uuid4().hex}, {}))
    )
    assert "timed out" in site.refusal(f"SHOW SCHEMAS IN {hasty}")


def test_a_limit_of_rate_is_waited_out_or_reported(site, remote):
    api = Api(site.server, far := site.link(remote))
    api.load("s.t")
    replies = [failure(429, "slow down", Retry_After="0"), failure(503, "busy")]
    remote.intercept = lambda request: replies and replies.pop()
    api.load("s.t")
    assert not replies

    replies.append(failure(429, "slow down", Retry_After="3600"))
    assert "limiting the rate of requests (HTTP 429)" in api.refusal(503, "GET", path_of("s.t"))
    remote.seen.clear()
    assert "limiting the rate" in site.refusal(f"TABLE {far}.s.t")
    assert not remote.seen
    assert site.rows(f"REFRESH FOREIGN CATALOG {far}") == [("s", "t", None)]


def test_nonsense_is_named_and_forgotten(site, remote):
    far = site.link(remote)
    site.sql(f"TABLE {far}.s.t")
    restricted = {"read-restrictions": {"required-row-filter": {"type": "false"}}}
    for status, body, cause in [
        (200, b"<html>", "not a JSON object"),
        (200, b"", "not a JSON object"),
        (200, b"[" * 100_000, "not a JSON object"),
        (200, b" " * (65 << 20), "too large"),
        (200, {}, "'metadata'"),
        (200, {"metadata": 7}, "not valid Iceberg REST"),
        (200, changed(site.plain, format_version=9), "'format-version' is 9"),
        (200, changed(site.plain, current_schema_id=5), "schema"),
        (200, site.plain | restricted, "a row filter or a mask"),
        (204, b"", "HTTP 204"),
        (500, b"<html>", "it failed (HTTP 500)"),
    ]:
        remote.intercept = lambda request, reply=(status, body, {}): reply
        message = site.refusal(f"TABLE {far}.s.t")
        assert f"cannot read the remote of {far}" in message
        assert cause in message
    for body in {}, {"namespaces": "s"}, {"namespaces": [7]}, {"namespaces": [[None]]}:
        remote.intercept = lambda request, reply=(200, body, {}): reply
        assert "not valid Iceberg REST" in site.refusal(f"SHOW SCHEMAS IN {far}")
    remote.intercept = lambda request: None
    assert site.rows(f"TABLE {far}.s.t") == [("1",)]


def test_damaged_metadata_is_never_a_fault_of_the_server(site, remote):
    api, choose = Api(site.server, site.link(remote)), random.Random(1).choice
    for _ in range(200):
        table = remote.tables["s", "t"] = copy.deepcopy(site.plain)
        holder, key = table, "metadata"
        while isinstance(value := holder[key], dict | list) and value and choose([1, 1, 1, 0]):
            holder, key = value, choose(list(value) if isinstance(value, dict) else [0])
        holder[key] = choose([None, -1, 2**70, "", "/x", "s3:/", [], {}, [[]], True])
        assert api.send("GET", path_of("s.t")).status in (200, 400, 403), table


def test_a_remote_that_is_down_is_named_and_hides_no_other_catalog(site, remote):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        down, up = site.link(SimpleNamespace(url=url)), site.link(remote)
        assert f"remote of {down}: no answer from {url}" in site.refusal(f"TABLE {down}.s.t")
        assert "no answer" in site.refusal(f"TABLE {down}.information_schema.tables")
        schemas = "SELECT catalog_name, schema_name FROM system.information_schema.schemata"
        assert sorted(site.rows(schemas)) == [(up, "s"), ("main", "s")]


def test_a_slow_remote_holds_up_no_other_catalog(site, remote):
    with Remote() as slow, ThreadPoolExecutor(100) as pool:
        slow.tables, slow.intercept = remote.tables, slow.stall
        assert "timed out" in site.refusal(f"TABLE {site.link(slow, ", timeout '100ms'")}.s.t")
        stuck, healthy = site.link(slow, ", timeout '2m'"), site.link(remote)
        api = Api(site.server, stuck)
        # More than the server has threads for reads, and than a principal has for statements.
        loads = [pool.submit(api.send, "GET", path_of("s.t")) for _ in range(80)]
        wait_for(lambda: len(slow.seen) >= 32, "loads to reach the remote")
        queries = [pool.submit(site.refusal, f"TABLE {stuck}.s.t") for _ in range(10)]
        assert Api(site.server).ok("GET", "namespaces")["namespaces"] == [["s"]]
        Api(site.server, healthy).load("s.t")
        assert site.rows(f"TABLE {healthy}.s.t") == [("1",)]
        assert all("answered nothing" in query.result() for query in queries)
        assert not any(load.done() for load in loads)
        slow.released.set()
        assert {load.result().status for load in loads} <= {200, 503}


def state_of(server, statement):
    path = f"/api/2.0/sql/statements/{statement['statement_id']}"
    return server.request(path).json()["status"]["state"]


def test_two_silent_remotes_keep_no_thread_worker_or_job_from_the_rest(site, remote):
    server, view = site.server, "MATERIALIZED VIEW"
    with Remote() as first, Remote() as second:
        first.tables = second.tables = remote.tables
        stuck = [site.link(slow, ", timeout '2m'") for slow in (first, second)]
        healthy = site.link(remote)
        site.sql(f"CREATE {view} s.stuck AS TABLE {stuck[0]}.s.t")
        site.sql(f"CREATE {view} s.healthy AS TABLE {healthy}.s.t")
        first.intercept, second.intercept = first.stall, second.stall
        first.seen.clear()
        site.sql(f"REFRESH {view} s.stuck ASYNC")
        wait_for(lambda: first.seen, "the job to reach the remote")
        # More than a principal has threads. The scans of information_schema hold every worker too.
        names = ["s.t"] * 4 + ["information_schema.tables"] * 2
        waiting = [server.submit(f"TABLE {f}.{n}", wait_timeout="0s") for f in stuck for n in names]
        wait_for(lambda: len(first.seen) == 7, "the statements to reach the remote")

        remote.tables["s", "t"] = site.write("SELECT 2 AS id")
        site.sql(f"REFRESH {view} s.healthy ASYNC")
        wait_for(lambda: site.rows("TABLE s.healthy") == [("2",)], "the other view's refresh")
        schemas = "SELECT catalog_name FROM system.information_schema.schemata"
        assert site.rows(f"{schemas} WHERE catalog_name = 'main'") == [("main",)]
        wait_for(lambda: len(second.seen) == 6, "the statements to reach the other remote")
        time.sleep(2)  # after which a remote counts as silent
        assert sorted(site.rows(schemas)) == [(healthy,), ("main",)]
        assert {state_of(server, statement) for statement in waiting} == {"RUNNING"}

        for statement in waiting[3:5]:
            server.request(f"/api/2.0/sql/statements/{statement['statement_id']}/cancel", "POST")
        wait_for(lambda: {state_of(server, s) for s in waiting[3:5]} == {"CANCELED"}, "the cancels")
        first.released.set()
        second.released.set()
        rest = waiting[:3] + waiting[5:]
        wait_for(lambda: {state_of(server, s) for s in rest} == {"SUCCEEDED"}, "the answers")
        for name in "stuck", "healthy":
            site.sql(f"DROP {view} s.{name}")
        site.unlink_all()


def test_one_broken_table_hides_no_other_and_silent_ones_are_not_all_waited_for(site, remote):
    remote.tables = {("s", name): site.plain for name in "abcdef"}
    far = site.link(remote, ", timeout '1s'")
    remote.intercept = lambda request: request.path.endswith("/a") and failure(500, "broken")
    refreshed = site.rows(f"REFRESH FOREIGN CATALOG {far}")
    assert [error and "broken" in error for *_, error in refreshed] == [True] + [None] * 5
    columns = f"SELECT table_name FROM {far}.information_schema.columns"
    assert sorted(site.rows(columns)) == [(name,) for name in "bcdef"]

    remote.intercept = lambda request: "/tables/" in request.path and remote.stall(request)
    remote.seen.clear()
    assert "timed out" in site.refusal(columns)
    assert sum("/tables/" in request.path for request in remote.seen) == 1


def test_the_server_stops_without_waiting_for_a_remote(site, remote, tmp_path):
    with Tarn().serve(tmp_path) as server:
        server.sql(f"CREATE EXTERNAL LOCATION lake URL '{site.lake}'")
        far = link(server, site.lake, remote, ", timeout '2m'")
        server.sql("CREATE SCHEMA s")
        server.sql(f"CREATE MATERIALIZED VIEW s.copy AS TABLE {far}.s.t")
        remote.intercept = remote.stall
        remote.seen.clear()
        server.sql("REFRESH MATERIALIZED VIEW s.copy ASYNC")
        server.submit(f"TABLE {far}.s.t", wait_timeout="0s")
        wait_for(lambda: len(remote.seen) == 2, "a job and a statement to reach the remote")
        assert server.stop() == 0


def test_names_match_in_any_case_unless_that_is_ambiguous(site, remote):
    other = site.write("SELECT 2 AS id")
    remote.tables = {("GOLD", "EU", "ORDERS"): site.plain, ("GOLD", "TOP"): other}
    remote.tables |= {("raw", "t"): other, ("raw", "T"): site.plain, ("raw", "a/b?"): other}
    far = site.link(remote)
    assert site.rows(f"TABLE {far}.gold.eu.orders") == [("1",)]
    assert site.rows(f"TABLE {far}.RAW.`a/b?`") == [("2",)]
    assert "both T and t, which differ only in letter case" in site.refusal(f"TABLE {far}.raw.t")
    remote.tables["Gold", "Eu", "Orders"] = other
    del remote.tables["GOLD", "EU", "ORDERS"], remote.tables["GOLD", "TOP"]
    assert site.rows(f"TABLE {far}.gold.eu.orders") == [("2",)]

    remote.tables["Gold", "top"] = remote.tables["Gold.Eu.apart", "t"] = other
    site.sql(f"ALTER CATALOG {far} OPTIONS (allowed_namespaces 'gold.eu')")
    tables = f"SELECT table_schema, table_name, table_type FROM {far}.information_schema.tables"
    assert site.rows(tables) == [("Gold.Eu", "Orders", "FOREIGN")]
    assert site.rows(f"SHOW SCHEMAS IN {far}") == [("Gold",)]
    for name in "gold.top", "raw.`a/b?`", "`gold.eu.apart`.t":
        assert "does not exist" in site.refusal(f"TABLE {far}.{name}")


def test_every_path_must_be_authorised(site, remote):
    far, lake = site.link(remote), site.lake
    outside = site.write("SELECT 2 AS id", "theirs2")
    there, here = outside["metadata"]["location"], site.plain["metadata"]["location"]
    for table, path in [
        (outside, there),
        (changed(site.plain, location=f"{lake}/theirs/../theirs2"), "theirs/../theirs2"),
        (changed(site.plain, properties={"write.data.path": there}), there),
        (site.plain | {"metadata-location": f"{there}/v1.json"}, there),
        (changed(outside, location=here) | {"metadata-location": f"{here}/v1.json"}, there),
    ]:
        remote.tables["s", "t"] = table
        for message in (
            site.refusal(f"TABLE {far}.s.t"),
            Api(site.server, far).refusal(403, "GET", path_of("s.t")),
        ):
            assert path in message
            assert "outside the catalog's authorized paths" in message
    assert "outside the catalog's" in site.rows(f"REFRESH FOREIGN SCHEMA {far}.s")[0][2]


def test_no_grant_on_files_reaches_the_authorised_paths(site, remote):
    """A table's files may lie anywhere in them, with no metadata near."""
    lake = f"{site.lake}/{fresh('closed')}"
    for folder in "theirs/data", "theirs/landing", "ours":
        (path := Path(lake.removeprefix("file://"), folder)).mkdir(parents=True)
        (path / "a.csv").write_text("a\n1\n")
    site.sql(f"CREATE EXTERNAL VOLUME s.landing LOCATION '{lake}/theirs/landing'")
    link(site.server, lake, remote)
    for statement in (
        f"LIST '{lake}/theirs'",
        f"SELECT a FROM read_files('{lake}/theirs/data/a.csv')",
        f"SELECT a FROM read_files('{lake}/*/data')",
        f"CREATE EXTERNAL VOLUME s.over LOCATION '{lake}/theirs/data'",
    ):
        assert "a foreign catalog's" in site.refusal(statement)
    for path in f"{lake}/ours", "/Volumes/main/s/landing":
        assert site.rows(f"SELECT a FROM read_files('{path}')") == [("1",)]
    site.sql("DROP VOLUME s.landing")


def test_only_an_admin_puts_a_table_in_the_authorised_paths(site, remote):
    site.link(remote)
    maker = site.reader("main", "USE SCHEMA, EXTERNAL USE SCHEMA, CREATE TABLE")
    maker.grant("CREATE EXTERNAL TABLE", "EXTERNAL LOCATION lake")
    theirs, file = site.plain["metadata"]["location"], site.plain["metadata-location"]
    empty = f"{site.lake}/theirs/{fresh('empty')}"
    for request in (
        maker.api.creation("s.over", location=theirs),
        maker.api.creation("s.over", location=theirs, **{"stage-create": True}),
        maker.api.creation("s.over", location=empty),
        maker.api.creation("s.over", location=empty, **{"stage-create": True}),
        ("POST", "namespaces/s/register", {"name": "over", "metadata-location": file}),
    ):
        assert "a foreign catalog's" in maker.api.refusal(403, *request)
    create = f"CREATE EXTERNAL TABLE s.beside USING ICEBERG LOCATION '{empty}' AS SELECT 5"
    assert "a foreign catalog's" in site.refusal(create, maker.token)
    site.sql(create)
    assert site.rows("TABLE s.beside") == [("5",)]


def test_a_manifest_cannot_lead_outside_or_into_a_table_of_tarns(site, remote):
    own = f"{site.lake}/theirs/{fresh('own')}"
    site.sql(
        f"CREATE EXTERNAL TABLE s.{fresh('own')} USING ICEBERG LOCATION '{own}' AS SELECT 7 AS id"
    )
    volume = f"{site.lake}/theirs/volume"
    site.sql(f"CREATE EXTERNAL VOLUME s.files LOCATION '{volume}'")
    far = site.link(remote)
    remote.tables["s", "t"] = changed(site.plain, location=own)
    assert f"{own}, which a foreign table may not reach" in site.refusal(f"TABLE {far}.s.t")
    wide = site.link(remote, paths="")
    remote.tables["s", "t"] = changed(site.plain, location=f"{site.lake}/root/_sanitised")
    assert "overlaps the sanitised copies" in site.refusal(f"TABLE {wide}.s.t")

    causes = {own: "another table", volume: "a volume", f"{site.lake}/far": "outside the catalog"}
    for folder, cause in causes.items():
        name = fresh("t")
        table = site.writer.catalog().create_table(
            f"s.{name}", pa.schema({"id": pa.int32()}), f"{site.lake}/theirs/{name}"
        )
        file = DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=f"{folder}/x.parquet",
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=1,
            file_size_in_bytes=100,
        )
        with table.transaction() as change, change.update_snapshot().fast_append() as append:
            append.append_data_file(file)
        remote.tables["s", "t"] = Api(site.writer).load(f"s.{name}")
        for message in (
            site.refusal(f"TABLE {far}.s.t"),
            Api(site.server, far).refusal(403, "POST", path_of("s.t") + "/plan", {}),
            Api(site.server, far).refusal(403, "GET", path_of("s.t")),
        ):
            assert f"{folder}/x.parquet" in message
            assert cause in message


def test_grants_follow_a_renamed_table_and_do_not_pass_to_its_successor(site, remote):
    far = site.link(remote)
    reader = site.reader(far)
    assert "does not exist" in site.refusal(f"GRANT SELECT ON {far}.s.absent TO {reader.name}")
    reader.grant("SELECT", f"{far}.s.t")
    assert site.rows(f"TABLE {far}.s.t", reader.token) == [("1",)]

    remote.tables = {("s", "t"): site.write("SELECT 2 AS id"), ("s", "old"): site.plain}
    assert "has been replaced" in site.refusal(f"TABLE {far}.s.t", reader.token)
    assert "does not exist" in site.refusal(f"TABLE {far}.s.t", reader.token)
    site.sql(f"REFRESH FOREIGN SCHEMA {far}.s")
    assert site.rows(f"TABLE {far}.s.old", reader.token) == [("1",)]

    remote.tables["s", "twin"] = site.plain
    site.sql(f"REFRESH FOREIGN TABLE {far}.s.twin")
    assert site.rows(f"SHOW TABLES IN {far}.s", reader.token) == [("s", "old", "false")]
    del remote.tables["s", "old"]
    site.sql(f"REFRESH FOREIGN TABLE {far}.s.twin")
    assert site.rows(f"SHOW TABLES IN {far}.s", reader.token) == [("s", "twin", "false")]

    remote.intercept = lambda request: failure(500, "down")
    reader.revoke("SELECT", f"{far}.s.twin")
    remote.intercept = lambda request: None
    assert "does not exist" in site.refusal(f"TABLE {far}.s.twin", reader.token)


@pytest.mark.parametrize("order", [("t", "old"), ("old", "t")])
def test_a_mask_follows_its_table_and_stays_with_its_name(site, remote, order):
    first = remote.tables["s", "t"] = site.write("SELECT 'ann' AS name, '123' AS ssn")
    far = site.link(remote)
    token = site.reader(far, "USE SCHEMA, SELECT").token
    site.sql(f"ALTER TABLE {far}.s.t ALTER COLUMN ssn SET MASK main.s.hide")
    assert "a row filter or a mask" in site.refusal(f"TABLE {site.link(remote)}.s.t")

    site.sql(f"TABLE {far}.s.t", token)
    for folder in first["metadata"]["location"], f"{site.lake}/root/_sanitised/*":
        (path,) = glob.glob(folder.removeprefix("file://"))[:1]
        assert "it lies in a table" in site.refusal(f"LIST '{path}'")

    # The new table numbers its columns the other way round.
    second = site.write("SELECT '456' AS SSN, 'bob' AS name")
    remote.tables = {("s", "old"): first, ("s", "t"): second}
    rows = {name: site.rows(f"SELECT name, ssn FROM {far}.s.{name}", token) for name in order}
    assert rows == {"old": [("ann", "***")], "t": [("bob", "***")]}

    remote.tables["s", "t"] = site.write("SELECT '789' AS secret")
    assert "has no column SSN" in site.refusal(f"TABLE {far}.s.t", token)
    site.sql(f"ALTER TABLE {far}.s.t ALTER COLUMN ssn DROP MASK")
    assert site.rows(f"TABLE {far}.s.t", token) == [("789",)]

    inside = first["metadata"]["location"] + "/data"
    remote.tables["s", "t"] = changed(site.plain, location=inside)
    assert "a row filter or a mask" in site.refusal(f"TABLE {far}.s.t", token)


def test_a_mask_follows_a_renamed_column_unless_its_name_is_taken(site, remote):
    table = remote.tables["s", "t"] = site.write("SELECT 'ann' AS name, '123' AS ssn")
    far = site.link(remote)
    site.sql(f"ALTER TABLE {far}.s.t ALTER COLUMN ssn SET MASK main.s.hide")
    name, ssn = table["metadata"]["schemas"][0]["fields"]
    ssn["name"] = "tax"
    assert site.rows(f"SELECT name, tax FROM {far}.s.t") == [("ann", "***")]
    name["name"], ssn["name"] = "tax", "name"
    assert "has no column tax" in site.refusal(f"TABLE {far}.s.t")


@pytest.mark.soak
def test_no_shuffle_of_names_lifts_a_mask_or_moves_a_grant(site, remote, seed, scale):
    dice, names = random.Random(seed), ["a", "b", "c", "d"]
    queries = ["SELECT 'masked' AS id, '1' AS ssn", "SELECT '2' AS ssn, 'granted' AS id"]
    tables = [*map(site.write, [*queries, "SELECT '3' AS ssn, 'plain' AS id"])]
    remote.tables = {("s", name): table for name, table in zip(names, tables, strict=False)}
    far = site.link(remote)
    wide, narrow = site.reader(far, "USE SCHEMA, SELECT"), site.reader(far)
    site.sql(f"ALTER TABLE {far}.s.a ALTER COLUMN ssn SET MASK main.s.hide")
    narrow.grant("SELECT", f"{far}.s.b")

    def read(name, reader):
        answer = site.server.submit(f"SELECT id, ssn FROM {far}.s.{name}", reader.token)
        return answer.get("result", {}).get("data_array", [])

    for _ in range(8 * scale):
        places = dict(zip(dice.sample(names, 3), tables, strict=True))
        remote.tables = {("s", name): t for name, t in places.items() if dice.random() < 0.8}
        for name in dice.sample(names, 2):
            assert all(id == "granted" for id, _ in read(name, narrow))
            assert all(
                ssn == "***" for id, ssn in read(name, wide) if id == "masked" or name == "a"
            )
    remote.tables = {("s", name): table for name, table in places.items()}
    site.sql(f"REFRESH FOREIGN CATALOG {far}")
    masked, granted, _ = places
    assert read(masked, wide) == [["masked", "***"]]
    assert read(granted, narrow)[0][0] == "granted"
