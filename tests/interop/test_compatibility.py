"""Compatibility Mode: real readers of the copy, what a refresh copies, and when it does."""

import datetime as dt
import random
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import test_vending_engines as vended
from deltalake import DeltaTable, write_deltalake
from lakehouse import VEND, Bucket, Lakehouse, Principal, fresh
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable

from tools.processes import wait_for
from tools.program import Server, SqlError, Tarn
from tools.readers import DuckDB

from api import Api, path_of, setting
from logs import Log, remove, struct_of

FORMATS = "delta.universalFormat.enabledFormats"
LOCATION = "delta.universalFormat.compatibility.location"
INTERVAL = "delta.universalFormat.compatibility.targetRefreshInterval"
RICH = "'delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name'"


def mode(location, interval=None):
    text = f"'{FORMATS}' = 'compatibility', '{LOCATION}' = '{location}'"
    return f"{text}, '{INTERVAL}' = '{interval}'" if interval else text


def ordered(rows):
    return sorted(rows.to_pylist(), key=lambda row: row["id"])


def ids(rows):
    return sorted(rows["id"].to_pylist())


def start(tarn, folder):
    """A server with the mount main.lake, and the external location `out`."""
    for name in ("lake", "out"):
        (folder / name).mkdir(exist_ok=True)
    server = tarn.serve(folder, "--mount", f"main.lake={folder}/lake")
    server.sql("CREATE SCHEMA IF NOT EXISTS s")
    server.sql(f"CREATE EXTERNAL LOCATION IF NOT EXISTS out URL '{folder}/out'")
    return server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start(Tarn(), tmp_path_factory.mktemp("server")) as running:
        yield running


class Copied:
    """A table that is yet to be made, and the folder of its copy."""

    duckdb = DuckDB()

    def __init__(self, server, schema="s"):
        self.server, self.short = server, fresh("t")
        self.name, self.folder = f"{schema}.{self.short}", server.folder / "out" / self.short
        self.source = server.folder / "lake" / self.short

    def sql(self, *statements):
        return [self.server.sql(text.replace("$t", self.name)) for text in statements][-1]

    def enable(self, interval=None):
        self.sql(f"ALTER TABLE $t SET TBLPROPERTIES ({mode(self.folder, interval)})")

    def sync(self):
        """How many source files it read."""
        return int(self.sql("REFRESH TABLE $t SYNC UNIFORM")[0]["copied_files"])

    def described(self):
        return {row["col_name"]: row["data_type"] for row in self.sql("DESCRIBE EXTENDED $t")}

    def files(self):
        return set((self.folder / "files").glob("*.parquet"))

    def ids(self):
        return ids(DeltaTable(self.folder).to_pyarrow_table())

    def rows(self):
        """What delta-rs, PyIceberg and DuckDB all find by path, in one set of plain files."""
        delta = DeltaTable(self.folder)
        protocol = delta.protocol()
        assert (protocol.min_reader_version, protocol.min_writer_version) == (1, 2)
        iceberg = StaticTable.from_metadata(str(self.folder))
        tasks = list(iceberg.scan().plan_files())
        assert not any(task.delete_files for task in tasks)
        paths = {task.file.file_path.removeprefix("file://") for task in tasks}
        assert paths == set(delta.file_uris())
        self.duckdb.open(str(self.folder))
        rows = ordered(delta.to_pyarrow_table())
        assert ordered(iceberg.scan().to_arrow()) == rows
        assert ordered(self.duckdb.rows()) == rows
        return rows


@pytest.fixture
def t(server):
    return Copied(server)


@pytest.fixture
def mounted(server):
    return Copied(server, "lake")


@pytest.fixture(scope="module")
def worn(server):
    """A table with all that old readers lack. Its copy holds WORN."""
    t = Copied(server)
    t.sql(
        f"CREATE TABLE $t (id INT, old STRING, gone INT, s STRUCT<a: INT>, part STRING) "
        f"PARTITIONED BY (part) TBLPROPERTIES ({RICH}, {mode(t.folder)})",
        "INSERT INTO $t VALUES (1, 'a', 0, named_struct('a', 1), 'x'), (2, 'b', 0, NULL, 'x'), "
        "(3, NULL, 0, named_struct('a', 3), NULL)",
        "REFRESH $t SYNC UNIFORM",
        "DELETE FROM $t WHERE id = 2",
        "ALTER TABLE $t RENAME COLUMN old TO `new name`",
        "ALTER TABLE $t DROP COLUMN gone",
        "REFRESH $t SYNC UNIFORM",
    )
    return t


WORN = [
    {"id": 1, "new name": "a", "s": {"a": 1}, "part": "x"},
    {"id": 3, "new name": None, "s": {"a": 3}, "part": None},
]


def test_readers_open_the_copy_by_path(worn):
    assert worn.rows() == WORN
    assert (worn.folder / "metadata/version-hint.text").read_text().isdigit()
    for file in DeltaTable(worn.folder).file_uris():
        assert pq.read_schema(file).names == ["id", "new name", "s", "part"]
    source = worn.described()["Location"].removeprefix("file://")
    logs = [path.read_text() for path in Log(worn.folder / source).folder.glob("*.json")]
    assert "deletionVector" in "".join(logs)
    assert "universalFormat" not in "".join(logs)


EVENTS = [
    {"id": 1, "tags": ["a"], "at": {"x": 1}, "new one": None, "_rescued_data": None},
    {"id": 2, "tags": None, "at": None, "new one": True, "_rescued_data": None},
]


def run_pipeline(sql, put, raw, names, folders):
    """A streaming table and an Iceberg materialized view of it, which both end as EVENTS."""
    source = f"STREAM read_files('{raw}', format => 'json')"
    put(f"{raw}/1.json", b'{"id": 1, "tags": ["a"], "at": {"x": 1}}')
    sql(
        f"CREATE OR REFRESH STREAMING TABLE {names[0]} TBLPROPERTIES ({mode(folders[0])}) "
        f"AS SELECT * FROM {source}"
    )
    put(f"{raw}/2.json", b'{"id": 2, "new one": true}')
    sql(f"REFRESH STREAMING TABLE {names[0]}")
    sql(
        f"CREATE MATERIALIZED VIEW {names[1]} USING ICEBERG TBLPROPERTIES ({mode(folders[1])}) "
        f"AS SELECT * FROM {names[0]}"
    )


@pytest.fixture(scope="module")
def refreshed(server):
    tables, raw = [Copied(server), Copied(server)], server.folder / "out/raw"
    raw.mkdir()
    names, folders = [t.name for t in tables], [t.folder for t in tables]
    run_pipeline(server.sql, lambda path, data: Path(path).write_bytes(data), raw, names, folders)
    for t in tables:
        assert t.described()["Copy lag"] == "0 ms"
    return tables


def test_readers_open_a_streaming_table_and_a_view_by_path(refreshed):
    assert [t.rows() for t in refreshed] == [EVENTS, EVENTS]


def test_spark_opens_the_copy_by_path(worn, refreshed, spark):
    for t, rows in [(worn, WORN), *((t, EVENTS) for t in refreshed)]:
        for kind in ("delta", "iceberg"):
            assert ordered(spark.read.format(kind).load(str(t.folder)).toArrow()) == rows


def test_a_timestamp_without_a_zone_is_in_utc_and_a_variant_is_json(t):
    texts = ['{"a":[0.05,null,"é"]}', "null", '"text"']
    t.sql(
        "CREATE TABLE $t (id INT, day TIMESTAMP_NTZ, v VARIANT, "
        "deep ARRAY<STRUCT<m: MAP<STRING, TIMESTAMP_NTZ>, v: VARIANT>>) "
        f"PARTITIONED BY (day) TBLPROPERTIES ({mode(t.folder)})",
        "INSERT INTO $t SELECT id, day, parse_json(v), "
        "array(named_struct('m', map('k', day), 'v', parse_json(v))) FROM VALUES "
        + ", ".join(
            f"({n}, TIMESTAMP_NTZ '1500-03-29 02:30:00', '{v}')" for n, v in enumerate(texts)
        )
        + " AS given(id, day, v)",
        "INSERT INTO $t (id, deep) VALUES (3, array(NULL))",
        "REFRESH $t SYNC UNIFORM",
    )
    day = dt.datetime(1500, 3, 29, 2, 30, tzinfo=dt.UTC)
    assert t.rows() == [
        *(
            {"id": n, "day": day, "v": v, "deep": [{"m": [("k", day)], "v": v}]}
            for n, v in enumerate(texts)
        ),
        {"id": 3, "day": None, "v": None, "deep": [None]},
    ]


def test_binary_in_a_variant_is_base64(mounted):
    log = Log(mounted.source)
    log.create({"id": "long", "v": "variant"}, features=["variantType"])
    variant = {"value": b"\x3c\x02\0\0\0\xff\0", "metadata": b"\x01\0\0"}
    log.commit(log.add(pa.table({"id": [1], "v": [variant]})))
    mounted.enable()
    mounted.sync()
    assert mounted.rows() == [{"id": 1, "v": '"/wA="'}]


def test_times_and_nanoseconds_are_text(server, t):
    def creation(*kinds):
        fields = [
            {"id": n + 1, "name": k, "type": k, "required": False} for n, k in enumerate(kinds)
        ]
        properties = {"format-version": "3", FORMATS: "compatibility", LOCATION: str(t.folder)}
        schema = {"type": "struct", "fields": fields}
        return Api(server).creation(t.name, schema=schema, properties=properties)

    assert "cannot copy column geometry" in Api(server).send(*creation("geometry")).body.decode()
    Api(server).ok(*creation("time", "timestamp_ns", "timestamptz_ns"))
    time, early = "01:02:03.000004", "1969-12-31T23:59:59.999999001"
    t.sql(f"INSERT INTO $t VALUES ('{time}', '{early}', '{early}')", "REFRESH $t SYNC UNIFORM")
    assert DeltaTable(t.folder).to_pyarrow_table().to_pylist() == [
        {"time": time, "timestamp_ns": early, "timestamptz_ns": early + "+00:00"}
    ]


def test_a_refresh_copies_only_what_changed(t):
    t.sql(f"CREATE TABLE $t (id BIGINT) TBLPROPERTIES ({RICH}, {mode(t.folder)})")
    t.sync()
    assert t.rows() == []
    t.sql(*(f"INSERT INTO $t VALUES ({n}), ({n + 1})" for n in (0, 2, 4)))
    assert t.sync() == 3
    before = t.files()
    t.sql("INSERT INTO $t VALUES (6)")
    assert (t.sync(), len(t.files() - before)) == (1, 1)
    t.sql("DELETE FROM $t WHERE id = 3")
    assert t.sync() == 1
    t.sql("ALTER TABLE $t ADD COLUMN note STRING FIRST", "INSERT INTO $t VALUES ('n', 7)")
    assert t.sync() == 1
    expected = [{"note": "n" if n == 7 else None, "id": n} for n in (0, 1, 2, 4, 5, 6, 7)]
    assert t.rows() == expected
    t.sql("OPTIMIZE $t")
    assert (t.sync(), t.rows()) == (1, expected)
    assert int(t.described()["Copy bytes"]) == max(t.files(), key=mtime).stat().st_size


def mtime(path):
    return path.stat().st_mtime_ns


def test_copied_files_are_never_read_again(mounted):
    log = Log(mounted.source)
    log.create({"id": "long"})
    log.commit(*(log.add(pa.table({"id": [n]})) for n in range(70)))
    mounted.enable()
    mounted.sync()
    for file in mounted.source.glob("*.parquet"):
        file.unlink()
    version = DeltaTable(mounted.folder).version()
    assert (mounted.sync(), DeltaTable(mounted.folder).version()) == (0, version)
    log.commit(log.add(pa.table({"id": [70]})))
    assert (mounted.sync(), mounted.ids()) == (1, list(range(71)))


def test_a_long_refresh_goes_on_from_where_it_stopped(mounted):
    log = Log(mounted.source)
    log.create({"id": "long", "text": "string"})
    large = {"compression": "none", "write_statistics": False}  # each file takes a pass
    for n in range(3):
        log.commit(log.add(pa.table({"id": [n], "text": ["x" * 17_000_000]}), name=str(n), **large))
    (mounted.source / "1").rename(aside := mounted.source / "aside")
    mounted.enable()
    with pytest.raises(SqlError, match="missing"):
        mounted.sync()
    assert not (mounted.folder / "_delta_log").exists()
    (done,) = mounted.files()
    aside.rename(mounted.source / "1")
    mounted.sync()
    assert (mounted.ids(), len(mounted.files() - {done})) == ([0, 1, 2], 2)
    stats = pa.table(DeltaTable(mounted.folder).get_add_actions(flatten=True))
    assert sorted(stats["max.id"].to_pylist()) == [0, 1, 2]
    assert (mounted.sync(), list(mounted.folder.glob("files/passes/*"))) == (0, [])


def test_a_file_that_is_listed_twice_is_copied_twice(server, t):
    t.sql(f"CREATE TABLE $t USING ICEBERG TBLPROPERTIES ({mode(t.folder)}) AS SELECT 1 AS id")
    table = server.catalog().load_table(t.name)
    (task,) = table.scan().plan_files()
    for count in (2, 3, 4):
        with table.transaction() as change, change.update_snapshot().fast_append() as append:
            append.append_data_file(task.file)
        t.sync()
        assert t.ids() == [1] * count


def test_widened_types_are_rewritten(mounted):
    log = Log(mounted.source)
    log.create({"id": "integer", "x": "integer"}, features=["typeWidening"])
    log.commit(log.add(pa.table({"id": pa.array([1], "int32"), "x": pa.array([7], "int32")})))
    mounted.enable()
    mounted.sync()
    log.commit(log.metadata({"id": "long", "x": "double"}))
    assert (mounted.sync(), mounted.rows()) == (1, [{"id": 1, "x": 7.0}])
    (file,) = DeltaTable(mounted.folder).file_uris()
    assert pq.read_schema(file).types == [pa.int64(), pa.float64()]


def test_a_column_that_returns_has_its_own_values(t):
    t.sql(
        f"CREATE TABLE $t TBLPROPERTIES ({RICH}, {mode(t.folder)}) AS SELECT 1 AS id, 'x' AS c",
        "ALTER TABLE $t DROP COLUMN c",
        "REFRESH $t SYNC UNIFORM",
        "RESTORE $t TO VERSION AS OF 0",
    )
    assert (t.sync(), t.rows()) == (1, [{"id": 1, "c": "x"}])
    t.sql("ALTER TABLE $t DROP COLUMN c", "ALTER TABLE $t ADD COLUMN c STRING")
    assert (t.sync(), t.rows()) == (1, [{"id": 1, "c": None}])
    t.sql(f"REPLACE TABLE $t TBLPROPERTIES ({mode(t.folder)}) AS SELECT 'a' AS id")
    assert (t.sync(), t.rows()) == (1, [{"id": "a"}])


@pytest.mark.parametrize("using", [f"TBLPROPERTIES ({RICH})", "USING ICEBERG"], ids=["d", "i"])
def test_the_copy_follows_a_random_history(t, using):
    rng, columns = random.Random(3), ["c0"]
    t.sql(f"CREATE TABLE $t (id BIGINT, c0 BIGINT) {using}")
    t.enable()
    for step in range(1, 19):
        column, values = rng.choice(columns), ", ".join(f"id + {n}" for n in range(len(columns)))
        statement = rng.choice(
            [f"INSERT INTO $t SELECT id, {values} FROM range({step}0, {step}4)"] * 3
            + [f"DELETE FROM $t WHERE id % 7 = {step % 7}", "OPTIMIZE $t"]
            + [f"UPDATE $t SET {column} = {step} WHERE id % 3 = 0"]
            + [f"ALTER TABLE $t ADD COLUMN c{step} BIGINT AFTER id"]
            + [f"ALTER TABLE $t RENAME COLUMN {column} TO c{step}"]
        )
        t.sql(statement)
        columns = [row["col_name"] for row in t.sql("SHOW COLUMNS IN $t")][1:]
        if step % 2 == 0:
            t.sync()
            found = ordered(DeltaTable(t.folder).to_pyarrow_table())
            expected = t.sql("SELECT * FROM $t ORDER BY id")
            assert found == [{k: v and int(v) for k, v in row.items()} for row in expected]
    assert t.rows() == found


def test_an_iceberg_client_sets_it_and_still_writes(server, t):
    properties = {FORMATS: "compatibility", LOCATION: str(t.folder), INTERVAL: "0 MINUTES"}
    key = uuid.uuid4()
    rows = pa.table({"id": [1], "u": pa.array([key.bytes], pa.uuid())})
    table = server.catalog().create_table(t.name, rows.schema, properties=properties)
    assert not properties.keys() & table.properties.keys()
    table.append(rows)
    assert t.described()["Copy lag"] == "0 ms"
    assert t.rows() == [{"id": 1, "u": str(key)}]
    Api(server).ok("POST", path_of(t.name), setting(**{INTERVAL: "2 HOURS", "mine": "x"}))
    assert {INTERVAL, "mine"} & Api(server).properties(t.name).keys() == {"mine"}
    assert t.described()["Target refresh interval"] == "7200000 ms"
    table.refresh().transaction().set_properties({FORMATS: ""}).commit_transaction()
    assert list(t.folder.iterdir()) == []


def test_a_staged_creation_sets_it(server, t):
    properties = {FORMATS: "compatibility", LOCATION: str(t.folder)}
    rows = pa.table({"id": [1]})
    catalog = server.catalog()
    with catalog.create_table_transaction(t.name, rows.schema, properties=properties) as staged:
        staged.append(rows)
    t.sync()
    assert t.rows() == [{"id": 1}]
    assert FORMATS not in Api(server).properties(t.name)
    removal = {"action": "remove-properties", "removals": [FORMATS, LOCATION]}
    Api(server).ok("POST", path_of(t.name), {"requirements": [], "updates": [removal]})
    assert list(t.folder.iterdir()) == []


def test_the_interval_decides_when_an_outside_commit_arrives(server, mounted):
    def append(n):
        write_deltalake(mounted.source, pa.table({"id": [n]}), mode="append")

    def served():
        return server.catalog().load_table(mounted.name)

    append(1)
    mounted.enable()
    assert (ids(served().scan().to_arrow()), served().properties["tarn.lag-ms"]) == ([1], "0")
    append(2)
    lines = mounted.described()
    assert (lines["Target refresh interval"], lines["Last refreshed version"]) == (
        "3600000 ms",
        "0",
    )
    assert lines["Copy lag"] != "0 ms"
    assert served().properties["tarn.lag-ms"] != "0"
    assert mounted.ids() == [1]
    for interval, n in ("0.3 SECONDS", 3), ("0 MINUTES", 4):
        mounted.sql(f"ALTER TABLE $t SET TBLPROPERTIES ('{INTERVAL}' = '{interval}')")
        append(n)
        wait_for(lambda n=n: mounted.ids() == list(range(1, n + 1)), "the copy to follow")
    append(5)
    assert ids(served().scan().to_arrow()) == [1, 2, 3, 4, 5]  # a load waits for it
    assert DeltaTable(mounted.source).version() == 4


def test_a_failing_copy_is_never_served_in_silence(server, mounted):
    log = Log(mounted.source)
    log.create({"id": "long"})
    log.commit(added := log.add(pa.table({"id": [1]})))
    mounted.enable("0 MINUTES")
    mounted.sync()
    log.commit(log.metadata({"id": "long", "at": struct_of()}))
    assert "cannot copy column at" in Api(server).send("GET", path_of(mounted.name)).body.decode()
    assert "no fields" in mounted.described()["Last refresh error"]
    assert mounted.ids() == [1]
    log.commit(log.metadata({"id": "long"}), remove(added))
    mounted.sync()
    assert (mounted.ids(), mounted.described()["Last refresh error"]) == ([], "")


def test_vacuum_erases_rows_from_the_copy(t):
    short = "'tarn.vacuum.allowShortRetention' = 'true'"
    t.sql(f"CREATE TABLE $t TBLPROPERTIES ({short}, {mode(t.folder)}) AS SELECT * FROM range(3)")
    t.sync()
    t.sql("DELETE FROM $t WHERE id = 1", "VACUUM $t")
    assert len(t.files()) == 2
    t.sql("VACUUM $t RETAIN 0 HOURS")
    assert [ids(pq.read_table(file)) for file in t.files()] == [[0, 2]]
    assert t.rows() == [{"id": 0}, {"id": 2}]


def test_the_copy_moves_and_ends_with_its_table(server, t):
    t.sql(f"CREATE TABLE $t TBLPROPERTIES ({mode(t.folder)}) AS SELECT 1 AS id")
    t.sync()
    old, t.folder = t.folder, t.folder.with_suffix(".moved")
    t.sql(f"ALTER TABLE $t SET TBLPROPERTIES ('{LOCATION}' = '{t.folder}')")
    assert list(old.iterdir()) == []
    t.sync()
    t.sql("ALTER TABLE $t RENAME TO $t_renamed")
    t.name += "_renamed"
    assert (t.sync(), t.ids()) == (0, [1])
    (t.folder / "notes.txt").write_text("not Tarn's")
    t.sql("DROP TABLE $t")
    wait_for(lambda: len(list(t.folder.iterdir())) == 1, "the copy to be deleted")
    t.sql("UNDROP TABLE $t")
    with pytest.raises(SqlError, match="not empty"):
        t.sync()
    (t.folder / "notes.txt").unlink()
    t.sync()
    assert t.ids() == [1]
    shutil.rmtree(t.folder)
    assert (t.sync(), t.rows()) == (1, [{"id": 1}])
    t.sql("DROP TABLE $t", f"CREATE TABLE $t TBLPROPERTIES ({mode(t.folder)}) AS SELECT 2 AS id")
    assert ids(server.catalog().load_table(t.name).scan().to_arrow()) == [2]


@pytest.mark.parametrize("using", ["DELTA", "ICEBERG"])
def test_a_materialized_view_is_copied_at_each_commit(server, t, using):
    t.sql(
        "CREATE TABLE $t_base AS SELECT 1 AS id",
        f"CREATE MATERIALIZED VIEW $t USING {using} TBLPROPERTIES ({mode(t.folder)}) "
        "AS SELECT id + 1 AS id FROM $t_base",
    )
    assert t.described()["Target refresh interval"] == "0 ms"
    t.sql("INSERT INTO $t_base VALUES (2)", "REFRESH MATERIALIZED VIEW $t")
    wait_for(lambda: t.ids() == [2, 3], "the copy to follow")
    served = server.catalog().load_table(t.name)
    assert (served.location(), ids(served.scan().to_arrow())) == (t.folder.as_uri(), [2, 3])
    t.sql(f"ALTER TABLE $t UNSET TBLPROPERTIES ('{FORMATS}')")
    assert list(t.folder.iterdir()) == []


def test_a_copy_in_a_volume_takes_no_upload(server, t):
    folder = f"/Volumes/main/s/{t.short}"
    t.sql(
        "CREATE VOLUME $t",
        f"CREATE TABLE $t TBLPROPERTIES ({mode(folder + '/copy')}) AS SELECT 1 AS id",
        "REFRESH $t SYNC UNIFORM",
    )
    assert ids(server.catalog().load_table(t.name).scan().to_arrow()) == [1]
    files = f"/api/2.0/fs/files{folder}"
    assert server.request(f"{files}/copy/metadata/version-hint.text").status == 200
    assert server.request(f"{files}/copy/metadata/version-hint.text", "DELETE").status == 403
    assert server.request(f"{files}/copy/files/x", "PUT", body=b"x").status == 403
    assert server.request(f"{files}/copy2", "PUT", body=b"x").status == 204


def test_a_policy_under_another_name_deletes_the_copy(tmp_path):
    write_deltalake(tmp_path / "lake/t", pa.table({"id": [1]}))
    mounts = [f"--mount=main.{schema}={tmp_path}/lake" for schema in "ab"]
    copy = tmp_path / "out/t"
    copy.mkdir(parents=True)
    with Tarn().serve(tmp_path / "server", *mounts) as server:
        server.sql(f"CREATE EXTERNAL LOCATION out URL '{copy.parent}'")
        server.sql(f"ALTER TABLE a.t SET TBLPROPERTIES ({mode(copy)})")
        server.sql("REFRESH a.t SYNC UNIFORM")
        server.sql("CREATE FUNCTION b.nobody(id BIGINT) RETURN false")
        server.sql("ALTER TABLE b.t SET ROW FILTER b.nobody ON (id)")
        assert Api(server).send("GET", path_of("a.t")).status == 403
        wait_for(lambda: not list(copy.iterdir()), "the copy to be deleted")


@pytest.mark.soak
def test_each_row_is_copied_once_across_kills(tmp_path, seed, scale):
    rng, count = random.Random(seed), 0
    with start(Tarn(), tmp_path) as server:
        t = Copied(server, "lake")
        (log := Log(t.source)).create({"id": "long"})
        t.enable("0 MINUTES")
    for _ in range(3 * scale):
        log.commit(*(log.add(pa.table({"id": [count + n]})) for n in range(80)))
        count += 80
        with start(Tarn(), tmp_path) as server:
            goal = rng.choice(["files/*.parquet", "_delta_log/*.json", "manifests/*"])
            before = set(t.folder.glob(goal))
            server.submit(f"REFRESH {t.name} SYNC UNIFORM", wait_timeout="0s")
            wait_for(lambda g=goal, b=before: set(t.folder.glob(g)) - b, "the refresh to write")
            server.kill()
    with start(Tarn(), tmp_path) as t.server:
        t.sync()
    assert [row["id"] for row in t.rows()] == list(range(count))


@pytest.fixture(scope="module")
def on_s3(tarn, minio, tmp_path_factory):
    """A server, the URL of lake.t's copy, and a principal that may read and modify lake.t."""
    with Lakehouse.start(tarn, minio, tmp_path_factory.mktemp("server")) as lake:
        copy = lake.location()[1] + "/t"
        lake.sql(f"CREATE TABLE lake.t (id INT) TBLPROPERTIES ({RICH}, {mode(copy + '/', '0s')})")
        lake.sql("INSERT INTO lake.t VALUES (1), (2), (3)")
        lake.sql("DELETE FROM lake.t WHERE id = 2")
        url = lake.location()[1]
        names, folders = ["lake.events", "lake.view"], [f"{url}/events", f"{url}/view"]
        run_pipeline(lake.sql, lake.put, f"{url}/raw", names, folders)
        yield lake, copy, lake.principal(lake="SELECT, MODIFY")


def test_rest_lists_loads_and_vends_the_copy_read_only(on_s3, minio):
    lake, copy, principal = on_s3
    assert principal.api.tables("lake") == ["events", "t", "view"]
    principal.api.ok("HEAD", path_of("lake.t"))
    for planning in ("client", "server"):
        settings = vended.oauth(principal) | {"scan-planning-mode": planning}
        table = RestCatalog("tarn", **settings).load_table("lake.t")
        assert ids(table.scan().to_arrow()) == [1, 3]
    assert table.metadata_location.startswith(f"{copy}/metadata/")
    assert ids(DeltaTable(copy, storage_options=minio.storage_options).to_pyarrow_table()) == [1, 3]
    bucket = Bucket(principal.load("lake.t")["config"])
    assert bucket.powers(table.metadata_location) == {"read", "list"}
    source = lake.sql("DESCRIBE DETAIL lake.t")[0]["location"]
    assert bucket.powers(f"{source}/_delta_log/{0:020}.json") == set()
    assert "read-only" in principal.api.refusal(403, "POST", path_of("lake.t"), setting(a="b"))
    assert Principal(lake.server).api.send("GET", path_of("lake.t"), headers=VEND).status == 404


@pytest.mark.parametrize("name", ["events", "view"])
def test_rest_serves_the_copy_of_a_streaming_table_and_of_a_view(on_s3, name):
    lake, _, principal = on_s3
    table = RestCatalog("tarn", **vended.oauth(principal)).load_table(f"lake.{name}")
    assert ordered(table.scan().to_arrow()) == EVENTS
    assert table.location().endswith(f"/{name}")
    assert not table.location().startswith(f"{lake.root}/storage")
    bucket = Bucket(principal.load(f"lake.{name}")["config"])
    assert bucket.powers(table.metadata_location) == {"read", "list"}


def test_rest_gives_an_iceberg_table_to_its_writers_and_the_copy_to_the_rest(on_s3):
    lake, copy, writer = on_s3
    copy, reader = copy + "-iceberg", lake.principal(lake="SELECT")
    lake.sql(f"CREATE TABLE lake.i (id BIGINT) USING ICEBERG TBLPROPERTIES ({mode(copy, '0s')})")
    table = RestCatalog("tarn", **vended.oauth(writer)).load_table("lake.i")
    table.append(pa.table({"id": [1]}))
    for planning in ("client", "server"):
        settings = vended.oauth(reader) | {"scan-planning-mode": planning}
        served = RestCatalog("tarn", **settings).load_table("lake.i")
        assert (served.location(), ids(served.scan().to_arrow())) == (copy, [1])
    (renewed,) = reader.api.ok("GET", path_of("lake.i") + "/credentials")["storage-credentials"]
    bucket = Bucket(reader.load("lake.i")["config"] | renewed["config"])
    assert bucket.powers(served.metadata_location) == {"read", "list"}
    assert bucket.powers(table.metadata_location) == set()
    lake.sql(f"ALTER TABLE lake.i SET TBLPROPERTIES ('{FORMATS}' = 'iceberg, compatibility')")
    assert reader.load("lake.i")["metadata"]["location"] == table.location()
    lake.sql("DROP TABLE lake.i")


def test_no_table_can_be_staged_over_the_copy(on_s3):
    lake, copy, _ = on_s3
    lake.sql("REFRESH lake.t SYNC UNIFORM")
    for location in (copy, f"{copy}/files", copy.rpartition("/")[0]):
        request = lake.admin.creation("lake.over", location=location, **{"stage-create": True})
        assert "overlaps" in lake.admin.refusal(400, *request, headers=VEND)


def test_trino_reads_the_copy_over_rest(on_s3, trino):
    lake, _, principal = on_s3
    engine = vended.Trino(lake, trino, {"token": principal.token})
    assert sorted(map(tuple, engine.sql(f"SELECT * FROM {engine.catalog}.lake.t"))) == [(1,), (3,)]
    for name in ("events", "view"):
        query = (
            f'SELECT id, tags[1], "at".x, "new one" FROM {engine.catalog}.lake.{name} ORDER BY 1'
        )
        assert list(map(tuple, engine.sql(query))) == [(1, "a", 1, None), (2, None, None, True)]


def test_two_replicas_keep_one_copy(tmp_path, postgres, monkeypatch):
    monkeypatch.setattr(Server, "new_metastore", postgres.new_database)
    with start(Tarn(), tmp_path) as first:
        shutil.copytree(
            first.home, tmp_path / "second/home", ignore=shutil.ignore_patterns("scratch")
        )
        with Tarn().serve(tmp_path / "second", "--mount", f"main.lake={tmp_path}/lake") as second:
            t = Copied(first)
            t.sql(f"CREATE TABLE $t (id INT) TBLPROPERTIES ({mode(t.folder, '0 MINUTES')})")

            def write_then_read(n):
                writer, reader = (first, second) if n % 2 else (second, first)
                writer.sql(f"INSERT INTO {t.name} VALUES ({n})")
                assert n in ids(reader.catalog().load_table(t.name).scan().to_arrow())

            with ThreadPoolExecutor(4) as pool:
                list(pool.map(write_then_read, range(8)))
            assert [row["id"] for row in t.rows()] == list(range(8))
