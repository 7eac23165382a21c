"""Iceberg tables that Tarn publishes as Delta, as Delta's own readers find them by path."""

import datetime as dt
import json
import os
import random
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from lakehouse import Bucket, Lakehouse, fresh
from pyiceberg import types
from pyiceberg.exceptions import RESTError
from pyiceberg.manifest import DataFile, FileFormat
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from test_compaction_rows import Table as EqualityTable

from tools.processes import wait_for
from tools.program import Server, SqlError

import engines

FORMATS = "delta.universalFormat.enabledFormats"
ON = f"TBLPROPERTIES ('{FORMATS}' = 'delta')"
PLAIN = pa.schema({"id": pa.int64(), "name": pa.string()})
EVERY_READER = {"pyarrow", "query", "scan", "polars"}
DATAFUSION = {"query", "scan"}
DAY = 24 * 3600


def normal(rows):
    return sorted(map(repr, rows))


class Published:
    """A table of main.lake, with its two faces."""

    def __init__(self, server, name, storage_options=None, **properties):
        self.server, self.name, self.options = server, name, storage_options
        self.catalog = server.catalog(**properties)
        self.location = self.described()["Location"]
        self.folder = Path(self.location.removeprefix("file://"))

    @staticmethod
    def create(server, schema=PLAIN, **properties):
        name = fresh("t")
        server.catalog().create_table(
            f"lake.{name}", schema, properties={FORMATS: "delta", **properties}
        )
        return Published(server, name)

    def iceberg(self):
        return self.catalog.load_table(f"lake.{self.name}")

    def sql(self, statement):
        return self.server.sql(statement.replace("$t", f"lake.{self.name}"))

    def append(self, *rows):
        table = self.iceberg()
        schema = table.schema().as_arrow()
        table.append(pa.table(list(zip(*rows, strict=True)), schema=schema))

    def described(self):
        return {row["col_name"]: row["data_type"] for row in self.sql("DESCRIBE EXTENDED $t")}

    def settle(self, state="current"):
        wait_for(lambda: self.described()["Delta state"] == state, f"the log to be {state}")

    def delta(self, **options):
        return DeltaTable(self.location, storage_options=self.options, **options)

    def query(self, statement):
        return QueryBuilder().register("t", self.delta()).execute(statement).read_all()

    def assert_reads(self, readers=EVERY_READER, rows=None):
        """`readers` give Iceberg's rows, and the rest give them too or refuse."""
        self.settle()
        rows = self.iceberg().scan().to_arrow().to_pylist() if rows is None else rows
        for name, read in {
            "pyarrow": lambda: self.delta().to_pyarrow_table(),
            "query": lambda: self.query("SELECT * FROM t"),
            "scan": lambda: self.delta().scan().read_all(),
            "polars": lambda: pl.read_delta(self.location, storage_options=self.options).to_arrow(),
        }.items():
            try:
                found = pa.table(read()).to_pylist()
            except Exception:
                if name in readers:
                    raise
            else:
                assert normal(found) == normal(rows), name

    def assert_closed(self):
        def refuses():
            try:
                self.query("SELECT * FROM t")
            except Exception as error:
                return "tarnNoLongerCurrent" in str(error)

        wait_for(refuses, "the log to be closed")

    def assert_spark_reads(self, spark, engine, columns="*"):
        self.settle()
        found = spark.sql(f"SELECT {columns} FROM delta.`{self.location}`").collect()
        rows = engine.run(f"SELECT {columns} FROM $t", self.name)
        assert normal(found) == normal(rows)
        return [row.asDict(recursive=True) for row in rows]

    def last_commit(self):
        text = max((self.folder / "_delta_log").glob("*.json")).read_text()
        actions = [json.loads(line) for line in text.splitlines()]
        return {kind: [a[kind] for a in actions if kind in a] for kind in ("add", "remove")}

    def add_file(self, rows, **fields):
        """Commits a file that was written without field ids."""
        path = self.folder / "data" / f"{uuid.uuid4()}.parquet"
        path.parent.mkdir(exist_ok=True)
        pq.write_table(rows, path)
        fields = {"file_format": FileFormat.PARQUET, "partition": Record(), **fields}
        self.list_file(
            DataFile.from_args(
                content=0,
                file_path=f"file://{path}",
                record_count=len(rows),
                file_size_in_bytes=path.stat().st_size,
                **fields,
            )
        )

    def list_file(self, file):
        with self.iceberg().transaction() as change, change.update_snapshot().fast_append() as add:
            add.append_data_file(file)


@pytest.fixture(scope="module")
def server(tarn, tmp_path_factory):
    with tarn.serve(tmp_path_factory.mktemp("server")) as running:
        for schema in ("lake", "s"):
            running.sql(f"CREATE SCHEMA {schema}")
            running.sql(f"ALTER SCHEMA {schema} DISABLE PREDICTIVE OPTIMIZATION")
        yield running


@pytest.fixture
def t(server):
    return Published.create(server)


def test_each_commit_reaches_every_reader(t):
    t.assert_reads(rows=[])
    t.append((1, "a"), (2, "b"))
    t.assert_reads()
    first = t.iceberg().current_snapshot().snapshot_id
    t.append((3, None))
    t.assert_reads()
    assert [len(actions) for actions in t.last_commit().values()] == [1, 0]
    t.iceberg().delete("id = 1")
    t.assert_reads()
    with t.iceberg().update_spec() as update:
        update.add_field("id", "bucket[2]").add_identity("name")
    t.append((4, "é %/+"), (5, None))
    t.assert_reads()
    t.iceberg().manage_snapshots().create_branch(first, "side").commit()
    t.iceberg().append(pa.table([[9], ["branch"]], schema=PLAIN), branch="side")
    t.assert_reads()
    t.iceberg().manage_snapshots().rollback_to_snapshot(first).commit()
    t.assert_reads(rows=[{"id": 1, "name": "a"}, {"id": 2, "name": "b"}])
    assert t.delta().transaction_version("tarn.iceberg.snapshot") == first
    assert t.delta().protocol().min_reader_version == 1


def test_the_protocol_is_the_lowest_that_gives_right_rows(t):
    t.append((1, "a"))
    t.sql("ALTER TABLE $t ADD COLUMN n INT")
    t.append((2, "b", 2))
    t.assert_reads()
    t.sql("ALTER TABLE $t RENAME COLUMN name TO label")
    t.assert_reads(DATAFUSION)
    assert not t.last_commit()["add"]
    t.sql("ALTER TABLE $t DROP COLUMN n")
    t.sql("ALTER TABLE $t ADD COLUMN n INT")
    t.assert_reads(DATAFUSION)
    assert pa.table(t.query("SELECT id FROM t WHERE n IS NULL")).num_rows == 2
    t.append((3, "c", 3))
    t.assert_reads(set())
    assert t.described()["Delta readers"].startswith("Spark, but not delta-rs")
    t.sql("OPTIMIZE $t")
    t.assert_reads()
    assert not any(a["dataChange"] for actions in t.last_commit().values() for a in actions)


PAIR, ONE_TWO = pa.struct({"a": pa.int64(), "b": pa.int64()}), {"a": 1, "b": 2}
NESTED = {
    "c.element": pa.array([[ONE_TWO]], pa.list_(PAIR)),
    "c.element.element": pa.array([[[ONE_TWO]]], pa.list_(pa.list_(PAIR))),
    "c.value": pa.array([[("k", ONE_TWO)]], pa.map_(pa.string(), PAIR)),
}


@pytest.mark.parametrize(
    ("path", "change", "readers"),
    [
        ("c.element", "replace", EVERY_READER),
        ("c.element", "rename", DATAFUSION),
        ("c.element.element", "replace", EVERY_READER),
        ("c.element.element", "rename", set()),
        ("c.value", "drop", {"pyarrow", "polars"}),
        ("c.value", "replace", set()),
        ("c.value", "rename", DATAFUSION),
    ],
)
def test_no_reader_gives_one_member_of_a_struct_for_another(server, path, change, readers):
    rows = pa.table({"c": NESTED[path]})
    t = Published.create(server, rows.schema)
    t.iceberg().append(rows)
    with t.iceberg().update_schema() as update:
        if change == "rename":
            update.rename_column(f"{path}.a", "z")
        else:
            update.delete_column(f"{path}.a")
        if change == "replace":
            update.add_column((*path.split("."), "z"), types.LongType())
    t.assert_reads(readers)
    assert t.described()["Delta readers"].startswith("Spark, but") == (not readers)
    if not readers:
        t.sql("INSERT OVERWRITE $t SELECT * FROM $t")
        t.assert_reads()


def test_types_and_their_statistics(server):
    utc = dt.UTC
    columns = {
        "i": pa.array([-(2**31), 7], pa.int32()),
        "f": pa.array([0.1, 0.7], pa.float32()),
        "nan": pa.array([1.0, float("nan")]),
        "d": pa.array([Decimal("-1.25"), None], pa.decimal128(5, 2)),
        "day": [dt.date(1, 1, 1), dt.date(9999, 12, 31)],
        "at": [dt.datetime(1969, 1, 1, 0, 0, 0, 1, utc), dt.datetime(2020, 1, 1, 0, 0, 0, 1, utc)],
        "ntz": [dt.datetime(2020, 1, 1, 0, 0, 0, 999), None],
        "s": ["", "z" * 40],
        "bytes": [b"\xff", None],
        "fixed": pa.array([b"ab", None], pa.binary(2)),
        "nested": [{"x": 1.5, "l": [1, None]}, None],
    }
    rows = pa.table(columns)
    t = Published.create(server, rows.schema)
    t.iceberg().append(rows)
    t.assert_reads()
    with t.iceberg().update_schema() as update:
        update.update_column("i", types.LongType()).update_column("f", types.DoubleType())
    t.assert_reads()
    for column in ("i", "f", "d", "day", "at", "ntz", "s"):
        for value in rows[column].drop_null().to_pylist():
            assert t.delta().to_pyarrow_table(filters=[(column, "=", value)]).num_rows == 1, column
    for condition in ("d IS NULL", "nested.x IS NULL", "f > 0.1 AND f < 0.2"):
        assert pa.table(t.query(f"SELECT i FROM t WHERE {condition}")).num_rows == 1, condition
    greatest = json.loads(t.last_commit()["add"][0]["stats"])["maxValues"]
    assert greatest["i"] == 7
    assert "nan" not in greatest


def test_names_that_writers_escape(server):
    t = Published.create(server, pa.schema({"a b": pa.int64(), "1,x": pa.string()}))
    t.append((1, "a"))
    t.assert_reads(DATAFUSION)


@pytest.mark.parametrize("version", ["2", "3"])
def test_deleted_rows_become_vectors(server, version):
    properties = {"format-version": version, "write.delete.mode": "merge-on-read"}
    t = Published.create(server, **properties)
    t.sql("INSERT INTO $t SELECT id, 'a' FROM range(5)")
    t.sql("INSERT INTO $t VALUES (7, 'a'), (8, 'a')")
    for gone in (1, 3):
        t.sql(f"DELETE FROM $t WHERE id = {gone}")
        t.assert_reads(DATAFUSION | {"polars"})
    (add,) = t.last_commit()["add"]
    assert add["deletionVector"]["cardinality"] == 2
    t.sql("OPTIMIZE $t")
    t.assert_reads(rows=[{"id": id, "name": "a"} for id in (0, 2, 4, 7, 8)])


def test_what_delta_lacks_is_refused_by_name(server, t):
    clock = Schema(types.NestedField(1, "at", types.TimeType()))
    with pytest.raises(RESTError, match="column at has type time, which Delta lacks"):
        Published.create(server, clock)
    server.catalog().create_table("lake.clock", clock)
    with pytest.raises(SqlError, match="column at has type time"):
        server.sql(f"ALTER TABLE lake.clock SET TBLPROPERTIES ('{FORMATS}' = 'delta')")
    with pytest.raises(RESTError, match="not a managed table"):
        server.catalog().create_table(
            "lake.outside", PLAIN, f"{server.home}/storage/own", properties={FORMATS: "delta"}
        )
    t.append((1, "a"))
    with pytest.raises(RESTError, match="two columns called NAME"):
        t.iceberg().update_schema().add_column("NAME", types.LongType()).commit()
    with pytest.raises(RESTError, match="in the format ORC"):
        t.add_file(PLAIN.empty_table(), file_format=FileFormat.ORC)
    t.assert_reads(rows=[{"id": 1, "name": "a"}])


def test_a_file_that_delta_would_misread_closes_the_log(t):
    t.append((1, "a"))
    t.iceberg().transaction().set_properties(
        {"schema.name-mapping.default": t.iceberg().schema().name_mapping.model_dump_json()}
    ).commit_transaction()
    t.add_file(pa.table({"id": [2], "name": ["b"]}))
    t.assert_reads()
    good = t.iceberg().current_snapshot().snapshot_id

    def closes(cause):
        t.assert_closed()
        assert cause in t.described()["Last error"]
        t.sql(f"RESTORE $t VERSION AS OF {good}")
        t.assert_reads()

    t.list_file(next(iter(t.iceberg().scan().plan_files())).file)
    closes("twice")
    t.add_file(pa.table({"id": pa.array([3], pa.uint32())}))
    closes("column id is a long stored as uint32")
    t.iceberg().update_spec().add_identity("name").commit()
    t.add_file(pa.table({"id": [3]}), partition=Record("c"))
    closes("does not hold its partition column name")


def test_the_log_follows_the_life_of_its_table(t, tarn, tmp_path):
    t.append((1, "a"))
    t.sql(f"ALTER TABLE $t RENAME TO lake.{t.name}_b")
    t.name += "_b"
    t.append((2, "b"))
    t.sql("DROP TABLE $t")
    t.sql("UNDROP TABLE $t")
    t.assert_reads()
    t.sql(f"CREATE OR REPLACE TABLE $t USING ICEBERG {ON} AS SELECT 'x' AS id")
    t.assert_reads(rows=[{"id": "x"}])
    t.sql(f"ALTER TABLE $t UNSET TBLPROPERTIES ('{FORMATS}')")
    t.assert_closed()
    assert "no longer published" in tarn.refusal("sync", t.location, "--output", tmp_path)
    t.append(("y",))
    assert "is published as Delta version" in str(t.sql(f"ALTER TABLE $t SET {ON}"))
    assert t.delta().to_pyarrow_table().num_rows == 2
    metadata = t.iceberg().metadata_location
    t.catalog.drop_table(f"lake.{t.name}")
    t.catalog.register_table(f"lake.{t.name}", metadata)
    t.assert_closed()
    t.append(("z",))
    assert "not a managed table" in t.described()["Last error"]


def test_delta_writers_are_refused_or_undone(t):
    t.append((1, "a"))
    t.assert_reads()
    with pytest.raises(Exception, match="tarnReadOnly"):
        write_deltalake(t.location, pa.table([[2], ["b"]], schema=PLAIN), mode="append")
    with pytest.raises(Exception, match="tarnReadOnly"):
        t.delta().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    removal = {"path": t.last_commit()["add"][0]["path"], "dataChange": True}
    next_commit = t.folder / "_delta_log" / f"{t.delta().version() + 1:020}.json"
    inline = {"storageType": "i", "pathOrInlineDv": "0" * 10, "sizeInBytes": 8, "cardinality": 1}
    stray = {"path": "x", "partitionValues": {}, "size": 1, "modificationTime": 0}
    stray |= {"dataChange": True, "deletionVector": inline}
    next_commit.write_text(f"{json.dumps({'remove': removal})}\n{json.dumps({'add': stray})}")
    assert t.described()["Delta state"] == "behind"
    t.sql("ALTER TABLE $t SET TBLPROPERTIES ('delta.checkpointInterval' = '1')")
    t.append((3, "c"))
    t.assert_reads()
    shutil.rmtree(t.folder / "_delta_log")
    t.append((4, "d"))
    t.assert_reads()


def test_cleaning_keeps_what_the_newest_version_needs(server):
    properties = {"write.delete.mode": "merge-on-read", "delta.checkpointInterval": "2"}
    t = Published.create(server, **properties, **{"tarn.vacuum.allowShortRetention": "true"})
    t.sql("INSERT INTO $t SELECT id, 'a' FROM range(9)")

    def delete(*ids):
        for id in ids:
            t.sql(f"DELETE FROM $t WHERE id = {id}")
            t.settle()

    delete(0, 1, 2)
    log = t.folder / "_delta_log"
    (stray := log / "_vectors" / f"deletion_vector_{uuid.uuid4()}.bin").touch()
    for file in t.folder.rglob("*"):
        os.utime(file, (file.stat().st_mtime - 10 * DAY,) * 2)
    t.sql("VACUUM $t RETAIN 0 HOURS")
    assert len(t.iceberg().snapshots()) == 1
    t.assert_reads(DATAFUSION)
    delete(3, 4)
    wait_for(lambda: not stray.exists(), "a vector that nothing names to go")
    assert not (log / f"{0:020}.json").exists()
    t.assert_reads(DATAFUSION)


def test_on_s3_no_writer_reaches_the_log(tarn, minio, tmp_path):
    with Lakehouse.start(tarn, minio, tmp_path) as lake:
        writer = lake.principal()
        config = writer.create("lake.t", properties={FORMATS: "delta"})["config"]
        t = Published(lake.server, "t", minio.storage_options)
        t.append((1,), (2,))
        t.assert_reads()
        assert Bucket(config).powers(f"{t.location}/_delta_log/{0:020}.json") == {"read", "list"}
        lake.put(f"{t.location}/data/x")
        assert "write" in Bucket(config).powers(f"{t.location}/data/x")


def test_replicas_race_to_publish(tarn, postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(Server, "new_metastore", postgres.new_database)
    (tmp_path / "b/home").mkdir(parents=True)
    with tarn.serve(tmp_path) as first:
        for name in ("encryption.key", "admin.token", "metastore.url"):
            shutil.copy(first.home / name, tmp_path / "b/home")
        with tarn.serve(tmp_path / "b") as second:
            first.sql("CREATE SCHEMA lake")
            t = Published.create(first)

            def write(n):
                replica = Published((first, second)[n % 2], t.name)
                replica.sql(f"INSERT INTO $t VALUES ({n}, 'a')")
                assert "is published" in str(replica.sql(f"ALTER TABLE $t SET {ON}"))
                assert n in replica.delta().to_pyarrow_table()["id"].to_pylist()

            with ThreadPoolExecutor(4) as pool:
                list(pool.map(write, range(8)))
        t.assert_reads(rows=[{"id": n, "name": "a"} for n in range(8)])
    counts = [len(t.delta(version=v).file_uris()) for v in range(t.delta().version() + 1)]
    assert counts == sorted(set(counts))


def test_equality_deletes_and_initial_defaults_are_refused(server):
    table = EqualityTable(server, {})
    table.append((1,), (2,))
    table.delete_equal("id", [1])
    with pytest.raises(SqlError, match="holds equality deletes"):
        table.sql(f"ALTER TABLE $t SET {ON}")
    table.sql("OPTIMIZE $t FULL")
    assert "is published" in str(table.sql(f"ALTER TABLE $t SET {ON}"))
    with pytest.raises(RESTError, match="holds equality deletes"):
        table.delete_equal("id", [2])
    with pytest.raises(SqlError, match="but not 'delat'"):
        table.sql(f"ALTER TABLE $t SET TBLPROPERTIES ('{FORMATS}' = 'delat')")
    table = Published.create(server, **{"format-version": "3"}).iceberg()
    with pytest.raises(RESTError, match="column n has an initial default"):
        table.update_schema().add_column("n", types.LongType(), default_value=1).commit()


def test_a_first_version_that_cannot_be_written_keeps_its_cause(server):
    server.catalog().create_table("lake.no_ids", PLAIN)
    t = Published(server, "no_ids")
    t.add_file(pa.table({"id": [2]}))
    assert "has no field ids" in str(t.sql(f"ALTER TABLE $t SET {ON}"))
    assert t.described()["Delta state"] == "stopped"
    t.assert_closed()
    t.sql("TRUNCATE TABLE $t")
    t.assert_reads(rows=[])


def test_spark_reads_what_only_ids_tell_apart(server, minio, spark):
    engine, name = engines.Spark(server, minio, spark), fresh("t")
    engine.run(
        "CREATE TABLE $t (id int NOT NULL, a string, b string, s struct<x: float>, "
        "m map<string, array<struct<y: int>>>, v variant) USING iceberg TBLPROPERTIES "
        f"('format-version' = 3, 'write.delete.mode' = 'merge-on-read', '{FORMATS}' = 'delta')",
        name,
    )
    insert = (
        "INSERT INTO $t SELECT /*+ COALESCE(1) */ id, 'a', 'b', struct(0.1), "
        "map('k', array(struct(id))), parse_json('[1]') FROM range({}, {})"
    )
    for statement in (
        insert.format(0, 3),
        "DELETE FROM $t WHERE id = 1",
        "ALTER TABLE $t RENAME COLUMN a TO c",
        "ALTER TABLE $t RENAME COLUMN b TO a",
        "ALTER TABLE $t RENAME COLUMN m.value.element.y TO z",
        "ALTER TABLE $t ALTER COLUMN s.x TYPE double",
        insert.format(3, 5),
    ):
        engine.run(statement, name)
    t = Published(server, name)
    assert len(t.assert_spark_reads(spark, engine, "id, c, a, s, m, to_json(v)")) == 4
    with pytest.raises(Exception, match="tarnReadOnly"):
        spark.sql(f"DELETE FROM delta.`{t.location}`")


@pytest.mark.soak
def test_a_walk_of_pyiceberg_and_spark(server, minio, spark, seed, scale):
    chance, engine = random.Random(seed), engines.Spark(server, minio, spark)
    modes = {f"write.{verb}.mode": "merge-on-read" for verb in ("delete", "update")}
    granularity = {"write.delete.granularity": chance.choice(["file", "partition"])}
    t = Published.create(server, **modes, **granularity, **{"delta.checkpointInterval": "3"})
    ids = iter(range(10**6))

    def run(statement):
        engine.run(statement, t.name)

    def new_rows():
        others = len(t.iceberg().schema().fields) - 1
        return [(next(ids), *chance.choices("abc", k=others)) for _ in range(3)]

    def column():
        return chance.choice(t.iceberg().schema().column_names[1:])

    def free_name():
        return chance.choice(sorted({"name", *"uvwxyz", fresh("c")} - set(names())))

    def names():
        return t.iceberg().schema().column_names

    def drop_and_add():
        run(f"ALTER TABLE $t ADD COLUMN {free_name()} string")
        run(f"ALTER TABLE $t DROP COLUMN {column()}")

    def partition():
        with t.iceberg().update_spec() as update:
            fields = t.iceberg().spec().fields
            update.remove_field(fields[0].name) if fields else update.add_field("id", "bucket[2]")

    def go_back():
        snapshot = chance.choice(t.iceberg().snapshots()).snapshot_id
        t.iceberg().manage_snapshots().set_current_snapshot(snapshot).commit()

    def some():
        return f"id % 3 = {chance.randrange(3)}"

    writes = [
        lambda: t.append(*new_rows()),
        lambda: run(f"INSERT INTO $t {engines.values(new_rows())}"),
        lambda: run(f"DELETE FROM $t WHERE {some()}"),
        lambda: run(f"UPDATE $t SET {column()} = 'u' WHERE {some()}"),
    ]
    others = [
        lambda: t.iceberg().delete(f"id = {chance.randrange(12)}"),
        lambda: run(f"ALTER TABLE $t RENAME COLUMN {column()} TO {free_name()}"),
        lambda: t.sql("OPTIMIZE $t"),
        drop_and_add,
        partition,
        go_back,
    ]
    for step in writes + chance.choices(writes + others, k=1 + 10 * (scale - 1)):
        step()
        rows = t.assert_spark_reads(spark, engine)
        by_id = t.described()["Delta readers"].startswith("Spark")
        t.assert_reads(set() if by_id else DATAFUSION, rows)
