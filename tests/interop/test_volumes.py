"""Files in volumes, through Databricks' SDK, on disk and on S3."""

import io
import uuid
from pathlib import Path

import pytest
from databricks.sdk import WorkspaceClient, errors

from tools.minio import BUCKET
from tools.program import SqlError

FILES = "/api/2.0/fs/files"


@pytest.fixture(scope="module")
def server(tarn, tmp_path_factory):
    with tarn.serve(tmp_path_factory.mktemp("volumes")) as started:
        started.sql("CREATE SCHEMA s")
        started.sql(f"CREATE EXTERNAL LOCATION cloud URL 's3://{BUCKET}/volumes'")
        yield started


def new_volume(server, on_s3=False):
    name = f"v{uuid.uuid4().hex}"
    location = f"LOCATION 's3://{BUCKET}/volumes/{name}'" if on_s3 else ""
    server.sql(f"CREATE {'EXTERNAL' if on_s3 else ''} VOLUME s.{name} {location}")
    url = server.sql(f"DESCRIBE VOLUME s.{name}")[0]["storage_location"]
    return name, f"/Volumes/main/s/{name}", Path(url.removeprefix("file://"))


def files_of(server, token=None):
    return WorkspaceClient(host=server.url, token=token or server.token, auth_type="pat").files


@pytest.mark.parametrize("on_s3", [False, True], ids=["disk", "s3"])
def test_files_go_in_and_come_out(server, on_s3):
    _, root, _ = new_volume(server, on_s3)
    files, path = files_of(server), f"{root}/day=1/a+b é%20#.csv"
    files.create_directory(f"{root}/day=1")
    files.upload(path, io.BytesIO(b"id\n1\n"))
    with pytest.raises(errors.AlreadyExists):
        files.upload(path, io.BytesIO(b"no"), overwrite=False)
    files.upload(path, io.BytesIO(b"id\n7\n"), overwrite=True)
    files.upload(f"{root}/empty.csv", io.BytesIO(b""))
    assert files.download(path).contents.read() == b"id\n7\n"
    assert files.get_metadata(path).content_length == 5
    listed = files.list_directory_contents(root, page_size=1)
    assert [(entry.name, entry.is_directory) for entry in listed] == [
        ("day=1", True),
        ("empty.csv", False),
    ]
    assert [row["path"] for row in server.sql(f"LIST '{root}/day=1'")] == [path]
    assert server.sql(f"SELECT id, day, _metadata.file_path FROM read_files('{root}')") == [
        {"id": "7", "day": "1", "file_path": path}
    ]
    files.delete(path)
    with pytest.raises(errors.NotFound):
        files.download(path)

    files.upload(f"{root}/old/a", io.BytesIO(b"x"))
    files.get_directory_metadata(f"{root}/old")
    with pytest.raises(errors.BadRequest, match="not an empty folder"):
        files.delete_directory(f"{root}/old")
    files.delete(f"{root}/old/a")
    for entry in files.list_directory_contents(root):
        assert not entry.is_directory or not list(files.list_directory_contents(entry.path))
    files.delete_directory(f"{root}/old")
    with pytest.raises(errors.NotFound):
        files.get_directory_metadata(f"{root}/old")
    files.upload(f"{root}/old", io.BytesIO(b"x"))


def test_grants_decide(server):
    name, root, _ = new_volume(server)
    server.sql("CREATE USER ann")
    server.sql("GRANT USE CATALOG, USE SCHEMA ON CATALOG main TO ann")
    token = server.sql("CREATE TOKEN FOR ann")[0]["token"]
    files_of(server).upload(f"{root}/a.json", io.BytesIO(b'{"a": 1}'))
    files_of(server).upload(f"{root}/b.json", io.BytesIO(b'{"a": "hidden"}'))
    server.sql(f"CREATE VIEW s.shown AS SELECT a FROM read_files('{root}') WHERE a RLIKE '^[0-9]'")
    server.sql("GRANT SELECT ON TABLE s.shown TO ann")
    assert server.sql("SELECT * FROM s.shown WHERE CAST(a AS INT) = 1", token) == [{"a": "1"}]
    files_of(server).upload(f"{root}/c.csv", io.BytesIO(b"a,b\n1,2\n"))
    strict = f"read_files('{root}/c.csv', schemaHints => 'b INT', mode => 'FAILFAST')"
    server.sql(f"CREATE OR REPLACE VIEW s.strict AS SELECT a FROM {strict}")
    server.sql("GRANT SELECT ON TABLE s.strict TO ann")
    for text in b"a,b\n1,4711x", b"1,4711", b"a,b\n1,4711\x81", b'a,b,c\n1,2,"14,711"':
        files_of(server).upload(f"{root}/c.csv", io.BytesIO(text), overwrite=True)
        for reader, may_see in (None, True), (token, False):
            with pytest.raises(SqlError, match=r"c\.csv") as caught:
                server.sql("TABLE s.strict", reader)
            assert ("711" in str(caught.value).replace(root, "")) == may_see
    files = files_of(server, token)
    reads = [
        lambda: files.download(f"{root}/a.json").contents.read() == b'{"a": 1}',
        lambda: files.get_metadata(f"{root}/a.json").content_length == 8,
        lambda: len(list(files.list_directory_contents(root))) == 3,
        lambda: files.get_directory_metadata(root) is None,
    ]
    writes = [
        lambda: files.upload(f"{root}/d.json", io.BytesIO(b"{}")),
        lambda: files.create_directory(f"{root}/more"),
        lambda: files.delete_directory(f"{root}/more"),
        lambda: files.delete(f"{root}/a.json"),
    ]
    for request in reads + writes:
        with pytest.raises(errors.NotFound):
            request()
    server.sql(f"GRANT READ VOLUME ON VOLUME s.{name} TO ann")
    assert all(read() for read in reads)
    for write in writes:
        with pytest.raises(errors.PermissionDenied, match="WRITE VOLUME"):
            write()
    server.sql(f"GRANT WRITE VOLUME ON VOLUME s.{name} TO ann")
    for write in writes:
        write()


def test_no_way_out(server, tmp_path):
    _, root, folder = new_volume(server)
    (tmp_path / "outside.csv").write_text("a\n1\n")
    for way in ["../x", "%2e%2e/x", "..%2fx", "a%5c..%5cx", "a%00b", "a%ff.csv"]:
        assert server.request(f"{FILES}{root}/{way}", "PUT", body=b"x").status == 400
    folder.mkdir(parents=True)
    (folder / "link").symlink_to(tmp_path)
    for method in "GET", "PUT", "DELETE":
        assert b"symbolic link" in server.request(f"{FILES}{root}/link/outside.csv", method).body
    for path in root, f"{root}/link", f"{root}/*/*.csv":
        with pytest.raises(SqlError, match="link"):
            server.sql(f"SELECT * FROM read_files('{path}')")
    assert server.sql(f"LIST '{root}'") == []


def test_sizes_and_ranges(server):
    name, root, folder = new_volume(server)
    path, auth = f"{FILES}{root}/big", {"Authorization": f"Bearer {server.token}"}
    assert server.request(path, "PUT", body=bytes(17 << 20) + b"end").status == 204
    for asked in f"{17 << 20}-", "-3":
        part = server.request(path, headers={**auth, "Range": f"bytes={asked}"})
        assert (part.status, part.body) == (206, b"end")
    for asked in "-", "-0", "--3", "2-1", f"{18 << 20}-":
        assert server.request(path, headers={**auth, "Range": f"bytes={asked}"}).status == 416
    refused = server.request(path, "PUT", {**auth, "Content-Length": str(129 << 20)})
    assert refused.status == 413
    assert b"128" in refused.body
    server.sql(f"DROP VOLUME s.{name}")
    assert not folder.exists()
