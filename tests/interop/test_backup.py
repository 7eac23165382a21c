"""tarn backup, restore and rotate, and the homes of earlier releases."""

import contextlib
import gzip
import json
import shutil
import sqlite3
import struct
import tarfile
import threading
import time
import urllib.parse
import zlib
from pathlib import Path
from string import Template

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder
from pyarrow import fs

from tools import ROOT
from tools.minio import BUCKET
from tools.processes import wait_for
from tools.program import REST_PATH, Server, SqlError

SCRIPT = """CREATE SCHEMA s
CREATE TABLE s.t USING ICEBERG AS SELECT 1 AS id
CREATE TABLE s.d AS SELECT 2 AS id
COMMENT ON TABLE s.t IS 'naïve ☃'
CREATE USER ann
GRANT USE CATALOG, USE SCHEMA ON CATALOG main TO ann
GRANT SELECT ON TABLE s.t TO ann
CREATE CONNECTION theirs TYPE ICEBERG_REST OPTIONS (uri 'http://127.0.0.1:9', token 'hush')
CREATE STORAGE CREDENTIAL c TYPE S3 OPTIONS (access_key_id 'k', secret_access_key 's',\
 region 'eu-north-1', endpoint 'http://127.0.0.1:9')"""


def fill(server):
    for statement in SCRIPT.splitlines():
        server.sql(statement)
    return server.sql("CREATE TOKEN FOR ann")[0]["token"]


def check(server, token):
    assert server.sql("SELECT id FROM s.t", token) == [{"id": "1"}]
    with pytest.raises(SqlError):
        server.sql("SELECT id FROM s.d", token)
    assert server.sql("SELECT id FROM s.d") == [{"id": "2"}]
    assert "naïve ☃" in str(server.sql("DESCRIBE EXTENDED s.t"))
    assert "eu-north-1" in str(server.sql("DESCRIBE STORAGE CREDENTIAL c"))
    assert "127.0.0.1:9" in str(server.sql("DESCRIBE CONNECTION theirs"))


def run(tarn, *words):
    done = tarn.run(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def new_home(folder, like):
    """A home that has only the other's key."""
    (folder / "home").mkdir(parents=True)
    shutil.copy(like / "encryption.key", folder / "home")
    return folder / "home"


def dump(home):
    with contextlib.closing(sqlite3.connect(home / "metastore.db")) as db:
        names = [
            name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type='table'")
        ]
        return {name: sorted(db.execute(f"SELECT * FROM {name}")) for name in names}


@pytest.fixture(scope="module", autouse=True)
def on_sqlite():
    """These tests name their metastores, whatever --postgres says."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Server, "new_metastore", None)
        yield


@pytest.fixture(scope="module")
def source(tarn, tmp_path_factory):
    """A server that has stopped, with `backup`, `ann` and `flags`."""
    folder = tmp_path_factory.mktemp("source")
    flags = ("--storage", folder / "storage")
    with tarn.serve(folder, *flags) as server:
        server.ann, server.flags, server.backup = fill(server), flags, folder / "backup"
        for n in range(450):  # more than a page of rows
            server.request(
                f"{REST_PATH}/v1/catalogs/main/namespaces",
                "POST",
                None,
                f'{{"namespace":["N_{n}"]}}'.encode(),
            )
    run(tarn, "backup", server.backup, "--home", server.home)
    return server


def test_a_catalog_moves_to_postgresql_and_back(tarn, source, postgres, tmp_path):
    there = (
        "--home",
        new_home(tmp_path / "a", source.home),
        "--metastore",
        postgres.new_database(),
    )
    run(tarn, "restore", source.backup, *there)
    run(tarn, "backup", tmp_path / "backup", *there)
    with tarn.serve(tmp_path / "a", *source.flags, *there[2:]) as server:
        check(server, source.ann)
        assert "not empty" in tarn.refusal("restore", source.backup, *there)
        check(server, source.ann)
    run(tarn, "restore", tmp_path / "backup", "--home", home := new_home(tmp_path, source.home))
    before, after = dump(source.home), dump(home)
    after["settings"] = [
        row for row in after["settings"] if not row[0].startswith(("restored_", "replicas."))
    ]
    assert after == before
    assert len(after["namespaces"]) > 450
    assert source.backup.stat().st_mode & 0o077 == 0
    assert (home / "encryption.key").read_bytes() not in gzip.decompress(source.backup.read_bytes())


def test_a_backup_is_one_state_of_a_busy_server(tarn, serve, metastore, tmp_path):
    """Each transaction moves two tables, and adds to the audit, which is read later."""
    server = serve("--storage", tmp_path / "storage")
    where = ("--home", server.home, *metastore_flags(server))
    catalog = server.catalog()
    catalog.create_namespace("s")
    for name in "ab":
        catalog.create_table(f"s.{name}", pa.schema({"id": pa.int64()}), properties={"n": "0"})
    acknowledged, stop = [0], threading.Event()

    def commit():
        while not stop.is_set():
            update = {"action": "set-properties", "updates": {"n": str(acknowledged[-1] + 1)}}
            changes = [
                {
                    "identifier": {"namespace": ["s"], "name": name},
                    "requirements": [],
                    "updates": [update],
                }
                for name in "ab"
            ]
            body = json.dumps({"table-changes": changes}).encode()
            path = f"{REST_PATH}/v1/catalogs/main/transactions/commit"
            if server.request(path, "POST", None, body).status == 204:
                acknowledged.append(acknowledged[-1] + 1)

    (writer := threading.Thread(target=commit)).start()
    try:
        least = server.wait_until(lambda: acknowledged[-1], "a commit")
        run(tarn, "backup", tmp_path / "backup", *where)
    finally:
        stop.set()
        writer.join()
    run(tarn, "restore", tmp_path / "backup", "--home", home := new_home(tmp_path, server.home))
    rows = dump(home)
    versions = {int(Path(row[5]).name.split("-")[0]) for row in rows["relations"]}
    assert len(versions) == 1
    version = versions.pop()
    assert version >= least
    events = [
        json.loads(line)
        for row in rows["audit"]
        for line in zlib.decompress(row[2], -15).splitlines()
    ]
    applied = [
        event for event in map(str, events) if "applied" in event and "commitTransaction" in event
    ]
    assert len(applied) == 2 * version


def metastore_flags(server):
    url = server.home / "metastore.url"
    return ["--metastore", url.read_text()] if url.exists() else []


def with_head(data, place, number):
    """A backup starts with two numbers: its schema and its time."""
    plain = gzip.decompress(data)
    at = plain.index(b"\n") + 2 + 9 * place
    return gzip.compress(plain[:at] + struct.pack("<q", number) + plain[at + 8 :])


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 4]) + data[at:][1:]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: flipped(data, len(data) // 2), "damaged"),
        (lambda data: flipped(data, -6), "damaged"),
        (lambda data: gzip.compress(gzip.decompress(data)[:-40]), "damaged"),
        (lambda data: b"", "not a backup"),
        (gzip.decompress, "not a backup"),
        (lambda data: with_head(data, 0, 999), "schema 999"),
    ],
)
def test_a_bad_backup_leaves_the_target_empty(tarn, source, tmp_path, change, cause):
    home = new_home(tmp_path, source.home)
    (tmp_path / "bad").write_bytes(change(source.backup.read_bytes()))
    assert cause in tarn.refusal("restore", tmp_path / "bad", "--home", home)
    assert not (home / "metastore.db").exists() or dump(home) == {}


def test_refusals_lose_nothing(tarn, source, tmp_path):
    before, data = dump(source.home), source.backup.read_bytes()
    assert "not empty" in tarn.refusal("restore", source.backup, "--home", source.home)
    assert "exists" in tarn.refusal("backup", source.backup, "--home", source.home)
    assert (dump(source.home), source.backup.read_bytes()) == (before, data)

    for words in (
        ("restore", source.backup),
        ("backup", tmp_path / "b"),
        ("rotate", "encryption.key"),
    ):
        assert "has no encryption.key" in tarn.refusal(*words, "--home", tmp_path)
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "encryption.key").write_text("another catalog's own key")
    assert "another encryption.key" in tarn.refusal("restore", source.backup, "--home", tmp_path)
    shutil.copy(source.home / "metastore.db", tmp_path)
    assert "cannot be decrypted" in tarn.refusal("backup", tmp_path / "b", "--home", tmp_path)

    newer = shutil.copytree(source.home, tmp_path / "newer")
    with contextlib.closing(sqlite3.connect(newer / "metastore.db")) as db, db:
        db.execute("INSERT INTO migrations SELECT max(number) + 1 FROM migrations")
    for words in (("backup", tmp_path / "b"), ("serve", "--listen", "127.0.0.1:0")):
        assert "knows only up to" in tarn.refusal(*words, "--home", newer)
    assert not list(tmp_path.glob("b*"))


def test_a_restored_catalog_keeps_later_files_and_recovers_their_commits(tarn, tmp_path):
    flags = ("--storage", tmp_path / "storage")
    with tarn.serve(tmp_path / "old", *flags) as server:
        token = fill(server)
        server.sql("CREATE TABLE s.forks USING ICEBERG AS SELECT 1 AS id")
        server.sql("CREATE TABLE s.moves USING ICEBERG AS SELECT 1 AS id")
        run(tarn, "backup", tmp_path / "backup", "--home", server.home)
        assert "stop it first" in tarn.refusal(
            "restore", tmp_path / "backup", "--home", server.home
        )
        for table in ("t", "t", "forks", "forks", "moves"):
            server.sql(f"INSERT INTO s.{table} VALUES (5)")
        latest, moves = (server.catalog().load_table(f"s.{name}") for name in ("t", "moves"))
        with pytest.raises(SqlError, match="was not restored"):
            server.sql("ALTER METASTORE RECOVER COMMITS")
    moved = Path(moves.metadata_location.removeprefix("file://"))
    elsewhere = {"properties": {"write.data.path": latest.location()}}
    moved.write_text(json.dumps(json.loads(moved.read_text()) | elsewhere))
    run(tarn, "restore", tmp_path / "backup", "--home", new_home(tmp_path, server.home))
    for file in (tmp_path / "storage").rglob("*.metadata.json"):
        file.touch()  # as copying the files back does
    with tarn.serve(tmp_path, *flags) as server:
        check(server, token)
        for statement in ("VACUUM s.t", "ALTER TABLE s.t REMOVE ORPHAN FILES", "VACUUM s.d"):
            with pytest.raises(SqlError, match="RESUME CLEANING"):
                server.sql(statement)
        for statement in ("RESUME CLEANING FORCE", "RECOVER COMMITS"):
            with pytest.raises(SqlError, match="admin"):
                server.sql(f"ALTER METASTORE {statement}", token)
        with pytest.raises(SqlError, match=f"for 3 of .*main.s.t .{latest.metadata_location}"):
            server.sql("ALTER METASTORE RESUME CLEANING")
        server.sql("INSERT INTO s.forks VALUES (7)")
        assert recover(server) == {
            "main.s.forks": "left: it has been written to since the restore",
            "main.s.moves": f"left: that file moves it to {latest.location()}",
            "main.s.t": "recovered",
        }
        with pytest.raises(SqlError, match="for 2 of"):
            server.sql("ALTER METASTORE RESUME CLEANING")
        server.sql("ALTER METASTORE RESUME CLEANING FORCE")
        server.sql("VACUUM s.t")
        assert server.sql("SELECT sum(id) AS n FROM s.t", token) == [{"n": "11"}]
        assert server.sql("SELECT sum(id) AS n FROM s.forks") == [{"n": "8"}]


def recover(server):
    return {row["table"]: row["outcome"] for row in server.sql("ALTER METASTORE RECOVER COMMITS")}


DERIVED = """CREATE SCHEMA s
CREATE EXTERNAL LOCATION out URL '$out'
CREATE VOLUME s.files
CREATE TABLE s.source USING ICEBERG TBLPROPERTIES ($formats = 'delta',\
 'write.metadata.previous-versions-max' = '1',\
 'write.metadata.delete-after-commit.enabled' = 'true') AS SELECT 0 AS id
CREATE STREAMING TABLE s.ice USING ICEBERG AS FROM STREAM s.source
CREATE STREAMING TABLE s.del TBLPROPERTIES ($formats = 'compatibility',\
 'delta.universalFormat.compatibility.location' = '$out/copy') AS FROM STREAM s.source
CREATE MATERIALIZED VIEW s.remade USING ICEBERG AS SELECT count(*) AS n FROM s.del
CREATE MATERIALIZED VIEW s.kept USING ICEBERG AS FROM s.source
CREATE TABLE s.back USING ICEBERG AS SELECT 1 AS id
DROP TABLE s.back"""


def test_derived_tables_go_on_from_where_storage_has_them(tarn, postgres, tmp_path):
    flags, out = ("--storage", tmp_path / "storage"), tmp_path / "out"
    file = "/api/2.0/fs/files/Volumes/main/s/files/a"
    out.mkdir()

    def add(server, id):
        server.sql(f"INSERT INTO s.source VALUES ({id})")
        for name in ("ice", "del", "remade", "kept"):
            server.sql(f"REFRESH TABLE s.{name}")
        server.sql("REFRESH TABLE s.del SYNC UNIFORM")

    with tarn.serve(tmp_path / "old", *flags) as server:
        names = {"out": out, "formats": "'delta.universalFormat.enabledFormats'"}
        for statement in Template(DERIVED).substitute(names).splitlines():
            server.sql(statement)
        assert server.request(file, "PUT", None, b"kept").status == 204
        run(tarn, "backup", tmp_path / "backup", "--home", server.home)
        server.sql("UNDROP TABLE s.back")
        server.sql("INSERT INTO s.back VALUES (2)")
        for id in (1, 2, 3):
            add(server, id)
    flags += ("--metastore", postgres.new_database())
    run(tarn, "restore", tmp_path / "backup", "--home", new_home(tmp_path, server.home), *flags[2:])
    with tarn.serve(tmp_path, *flags, "--maintenance-interval", "10ms") as server:
        server.sql("REFRESH TABLE s.remade")
        assert recover(server) == {
            **dict.fromkeys(("main.s.ice", "main.s.kept", "main.s.source"), "recovered"),
            "the dropped table back": "left: it is dropped: UNDROP it first",
        }
        server.sql("UNDROP TABLE s.back")
        assert recover(server) == {"main.s.back": "recovered"}
        server.sql("ALTER METASTORE RESUME CLEANING")
        add(server, 4)
        for name in ("source", "ice", "del", "kept"):
            assert [row["id"] for row in server.sql(f"FROM s.{name} ORDER BY id")] == list("01234")
        assert server.sql("FROM s.remade") == [{"n": "5"}]
        assert server.request(file).body == b"kept"
        source = server.request("/api/2.1/unity-catalog/tables/main.s.source").json()
        assert source["table_type"] == "MANAGED"
        for log in (source["storage_location"], out / "copy"):
            wait_for(lambda log=log: delta_ids(log) == [0, 1, 2, 3, 4], "the Delta log")


def delta_ids(location):
    rows = QueryBuilder().register("t", DeltaTable(location)).execute("SELECT id FROM t")
    return sorted(pa.table(rows.read_all())["id"].to_pylist())


def test_a_dropped_table_has_as_long_to_be_recovered_as_at_the_backup(tarn, source, tmp_path):
    home = shutil.copytree(source.home, tmp_path / "old")
    with contextlib.closing(sqlite3.connect(home / "metastore.db")) as db, db:
        db.execute("UPDATE relations SET state = 'doomed', expires_ms = 1000 WHERE name = 't'")
    run(tarn, "backup", tmp_path / "backup", "--home", home)
    (tmp_path / "older").write_bytes(with_head((tmp_path / "backup").read_bytes(), 1, 0))
    started_ms = time.time_ns() // 10**6
    run(tarn, "restore", tmp_path / "older", "--home", home := new_home(tmp_path, home))
    assert max(row[8] for row in dump(home)["relations"]) >= started_ms + 1000


def test_postgresql_takes_only_its_current_key(tarn, postgres, tmp_path):
    where = ("--metastore", postgres.new_database())
    with tarn.serve(tmp_path, *where) as server:
        stale, home = new_home(tmp_path / "stale", server.home), ("--home", server.home, *where)
        run(tarn, "backup", tmp_path / "backup", *home)
        assert "stop every replica" in tarn.refusal("rotate", "encryption.key", *home)
    run(tarn, "rotate", "encryption.key", *home)
    (tmp_path / "encryption.key").write_text("another catalog's own key")
    for words in (
        ("serve", "--listen", "127.0.0.1:0"),
        ("backup", tmp_path / "b"),
        ("rotate", "encryption.key"),
    ):
        assert "before a rotation" in tarn.refusal(*words, "--home", stale, *where)
        assert "not the key" in tarn.refusal(*words, "--home", tmp_path, *where)
    run(tarn, "backup", tmp_path / "later", *home)


def test_rotation(tarn, source, tmp_path):
    home = shutil.copytree(source.home, tmp_path / "home")

    def status(server, token):
        return server.request(
            f"{REST_PATH}/v1/config", headers={"Authorization": f"Bearer {token}"}
        ).status

    def sign_in(server):
        form = urllib.parse.urlencode({"grant_type": "client_credentials", **client}).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return server.request("/oidc/v1/token", "POST", headers, form).json()["access_token"]

    with tarn.serve(tmp_path, *source.flags) as server:
        client = server.sql("CREATE SERVICE PRINCIPAL etl")[0]
        old_tokens = [sign_in(server), server.token]
        assert "stop it first" in tarn.refusal("rotate", "encryption.key", "--home", home)
    assert "Sealed 2 secrets" in run(tarn, "rotate", "encryption.key", "--home", home)
    run(tarn, "rotate", "admin.token", "--home", home)
    run(tarn, "restore", source.backup, "--home", new_home(tmp_path / "earlier", home))

    # Nothing in the metastore needs the old key any more.
    key = home / "encryption.key"
    assert key.stat().st_mode & 0o077 == 0
    new, old = key.read_text().splitlines()
    assert old == (source.home / "encryption.key").read_text()
    for text in (f"{new}\n{old}", new):
        key.write_text(text)
        with tarn.serve(tmp_path, *source.flags) as server:
            check(server, source.ann)
            assert [status(server, t) for t in (*old_tokens, sign_in(server))] == [401, 401, 200]


@pytest.mark.parametrize(
    "archive", sorted((ROOT / "tests/homes").glob("*.tar.gz")), ids=lambda p: p.name
)
@pytest.mark.parametrize("way", ["in place", "by backup"])
def test_the_home_of_an_earlier_release_opens(tarn, minio, postgres, tmp_path, archive, way):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    storage, home = f"{BUCKET}/released", tmp_path / "home"
    minio.fs.delete_dir_contents(storage, missing_dir_ok=True)
    fs.copy_files(str(tmp_path / "bucket"), storage, destination_filesystem=minio.fs)
    flags = ["--metastore", postgres.new_database()] if way == "by backup" else []
    if flags:
        before = dump(home)
        run(tarn, "backup", tmp_path / "backup", "--home", home)
        assert dump(home) == before
        run(tarn, "restore", tmp_path / "backup", "--home", home, *flags)
    ann = json.loads((tmp_path / "tokens.json").read_text())["ann"]
    with tarn.serve(tmp_path, "--storage", f"s3://{storage}", *flags) as server:

        def total(table, token=None):
            return int(server.sql(f"SELECT sum(id) AS n FROM shop.s.{table}", token)[0]["n"])

        assert (total("ice", ann), total("guarded", ann), total("del")) == (3, 6, 6)
        with pytest.raises(SqlError):
            total("del", ann)
        assert server.sql("SELECT max(twice) AS n FROM shop.s.v") == [{"n": "4"}]
        assert "eu-north-1" in str(server.sql("DESCRIBE STORAGE CREDENTIAL c"))
        assert "CATALOG shop" in str(server.sql("SHOW AUDIT LIMIT 1000")[-30:])
        server.sql("INSERT INTO shop.s.del VALUES (10)")
        assert len(server.catalog(warehouse="shop").load_table("s.del").scan().to_arrow()) == 5
