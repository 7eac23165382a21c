"""Remote signing, for a store that has no STS: MinIO, with its STS put out of reach."""

import base64
import hashlib
import io
import tarfile
import urllib.error
import urllib.request
from urllib.parse import quote

import pytest
from lakehouse import SIGN, VEND, broken_sts, fresh

from tools.program import REST_PATH

from api import Api, path_of, setting


@pytest.fixture(scope="module")
def place(lake):
    with broken_sts(501) as sts:
        yield lake.location(sts_endpoint=sts)


class Signed:
    """A new table, and its owner's requests to MinIO."""

    def __init__(self, lake, place):
        self.engine, self.name = lake.principal(), fresh("lake.t")
        self.engine.grant("CREATE EXTERNAL TABLE", f"EXTERNAL LOCATION {place[0]}")
        self.url = f"{place[1]}/{fresh('t')}"
        self.engine.create(self.name, location=self.url)
        self.bucket, self.key = self.url.removeprefix("s3://").split("/", 1)
        self.bucket_uri = f"{lake.minio.url}/{self.bucket}"
        self.uri = f"{self.bucket_uri}/{self.key}"
        self.api = self.engine.api

    def sign(self, method, uri, headers=(), body=None):
        request = {"method": method, "uri": uri, "region": "us-east-1", "body": body}
        request["headers"] = {name: [value] for name, value in dict(headers).items()}
        return self.api.send("POST", path_of(self.name) + "/sign", request)

    def send(self, method, uri, data=None, body=None, unsigned=()):
        """Signs with `body`, and then sends `data`. Returns MinIO's status and answer."""
        reply = self.sign(method, uri, body=body)
        assert reply.status == 200, reply.body
        headers = {name: value for name, (value,) in reply.json()["headers"].items()}
        request = urllib.request.Request(
            reply.json()["uri"], data, headers | dict(unsigned), method=method
        )
        try:
            with urllib.request.urlopen(request) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()


@pytest.fixture
def table(lake, place):
    return Signed(lake, place)


def deletion(*keys):
    return f"<Delete>{''.join(f'<Object><Key>{key}</Key></Object>' for key in keys)}</Delete>"


def test_a_store_without_sts_vends_nothing_and_offers_to_sign(table):
    assert table.engine.load(table.name, headers=VEND)["config"] == {}
    config = table.engine.load(table.name, headers=SIGN)["config"]
    assert config["s3.remote-signing-enabled"] == "true"
    assert (
        f"{REST_PATH}/{config['signer.endpoint']}"
        == f"{table.api.prefix}/{path_of(table.name)}/sign"
    )
    assert not any("key" in name for name in config)


@pytest.mark.parametrize("name", ["plain", "a b+c", "k=v%20&é*?$'\""])
def test_minio_takes_what_was_signed(table, name):
    uri = f"{table.uri}/data/{quote(name)}"
    assert table.send("PUT", uri, b"rows")[0] == 200
    assert table.send("GET", uri) == (200, b"rows")
    listing = f"{table.bucket_uri}?list-type=2&prefix={quote(table.key + '/data/', safe='')}"
    assert b"<KeyCount>1<" in table.send("GET", listing)[1]
    assert table.send("DELETE", uri)[0] == 204


def test_a_bulk_deletion_is_signed_only_where_a_policy_binds_it(lake, table):
    uri = f"{table.bucket_uri}?delete"
    assert b"one by one" in table.sign("POST", uri, body=deletion(f"{table.key}/a")).body
    table = Signed(lake, lake.location())
    for folder in (table.key, table.key + "2"):
        lake.put(f"{table.bucket}/{folder}/a")
        body = deletion(f"{folder}/a").encode()
        digest = {"content-md5": base64.b64encode(hashlib.md5(body).digest()).decode()}
        table.send("POST", uri, body, deletion(f"{table.key}/a"), digest)
        assert lake.minio.fs.get_file_info(f"{table.bucket}/{folder}/a").is_file == (
            folder != table.key
        )


def test_a_signed_write_cannot_be_sent_as_a_copy(lake, table):
    lake.put(f"{table.url}2/theirs", b"secret")
    source = {"x-amz-copy-source": f"/{table.bucket}/{table.key}2/theirs"}
    assert table.send("PUT", f"{table.uri}/copy", b"", unsigned=source)[0] == 412
    assert table.send("GET", f"{table.uri}/copy")[0] == 404


def test_a_signed_write_cannot_be_sent_as_an_archive_to_unpack(lake, table):
    archive, target = io.BytesIO(), f"{table.key}2/planted"
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo(target))
    unpack = {"x-amz-meta-snowball-auto-extract": "true"}
    assert table.send("PUT", f"{table.uri}/a", archive.getvalue(), unsigned=unpack)[0] == 403
    assert not lake.minio.fs.get_file_info(f"{table.bucket}/{target}").is_file


def test_no_choice_of_folders_gets_a_write_signed_with_the_servers_keys(lake):
    place, url = lake.location()
    for odd in ("a*b", "/".join(["é" * 100] * 3)):
        table = Signed(lake, (place, f"{url}/{odd}"))
        assert b"no policy" in table.sign("PUT", quote(f"{table.uri}/a", safe=":/")).body
    table = Signed(lake, (place, url))
    for letter in "abcdef":  # too many for one policy
        table.api.ok(
            "POST", path_of(table.name), setting(**{"write.data.path": f"{url}/{letter * 200}"})
        )
    uri = f"{lake.minio.url}/{url[5:]}/{'f' * 200}/a"
    assert "x-amz-security-token" in table.sign("PUT", uri).json()["headers"]
    assert table.send("PUT", uri, b"rows")[0] == 200


def test_nothing_beyond_the_table_is_signed(lake):
    table = Signed(lake, lake.location())
    uri, bucket, key = table.uri, table.bucket_uri, table.key
    tails = ["2/a", "", "/../b/a", "/%2E%2E/b/a", "/a%2F..%2F..%2Fb", "//a", "/./a", "/..%5Cb"]
    requests = [("GET", uri + tail) for tail in (*tails, "/a?acl", "/a?versionId=1")]
    requests += [("GET", f"{bucket}?prefix={prefix}") for prefix in ("", key, f"{key}/&prefix=")]
    requests += [("GET", bucket), ("GET", f"{bucket}?policy&prefix={key}/"), ("DELETE", bucket)]
    requests += [
        ("GET", f"{bucket}2/{key}/a"),
        ("GET", f"{uri}/a".replace("127.0.0.1", "localhost")),
    ]
    requests += [("PUT", f"{uri}/a", {name: "x"}) for name in ("X-Amz-Copy-Source", "x-amz-acl")]
    bodies = [deletion(f"{key}/a", f"{key}2/a"), deletion(f"{key}/&#46;&#46;/b"), "", "<Delete/>"]
    bodies += [deletion(f"{key}/a</Key><Key>b"), deletion(f"{key}/<![CDATA[../]]>b")]
    requests += [("POST", f"{bucket}?delete", {}, body) for body in bodies]
    for request in requests:
        assert table.sign(*request).status == 403, request


def test_writes_are_signed_only_for_a_writer_on_the_writable_path(lake, table):
    reader = lake.principal(lake="SELECT")
    for api in (reader.api, Api(table.engine, root=REST_PATH.removesuffix("-rest"))):
        table.api = api
        statuses = [
            table.sign(method, f"{table.uri}/a").status for method in ("GET", "PUT", "DELETE")
        ]
        assert statuses == [200, 403, 403]
    table.api, table.name = lake.admin, "gold.orders"
    uri = f"{lake.minio.url}/{lake.root[5:]}/gold/orders/_delta_log/{0:020}.json"
    assert table.send("GET", uri)[0] == 200
    assert table.sign("PUT", uri).status == 403


@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_each_privilege_is_needed(lake, table, method):
    needed = {"USE CATALOG": "CATALOG main"}
    needed |= dict.fromkeys(["USE SCHEMA", "EXTERNAL USE SCHEMA", "SELECT"], "SCHEMA main.lake")
    needed |= {"MODIFY": "SCHEMA main.lake"} if method == "PUT" else {}
    engine = lake.principal(lake="SELECT, MODIFY")
    table.api = engine.api
    for privilege, securable in needed.items():
        engine.revoke(privilege, securable)
        reply = table.sign(method, f"{table.uri}/a")
        assert reply.status == 403
        assert f"GRANT {privilege} ON".encode() in reply.body
        engine.grant(privilege, securable)
        assert table.sign(method, f"{table.uri}/a").status == 200
