"""Compaction changes no row and undoes no delete, whatever the keys and values."""

import datetime as dt
import json
import math
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pyarrow.fs import FileSelector
from pyiceberg import manifest as mf
from pyiceberg.table.refs import SnapshotRefType
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.transforms import BucketTransform
from pyiceberg.typedef import Record

from tools.readers import connect_duckdb

from logs import Log, changed, field, list_of, mapped, with_ids
from tables import local, was_packed

UTC = dt.UTC
# Three distinct values of each type, besides NULL.
VALUES = {
    "long": (pa.int64(), [-(2**63), 0, 2**63 - 1]),
    "double": (pa.float64(), [math.nan, -0.0, -math.inf]),
    "float": (pa.float32(), [-0.0, math.nan, math.inf]),
    "string": (pa.string(), ["", "a\0'é" * 20, "a\0'é" * 20 + " "]),
    "binary": (pa.binary(), [b"", b"\xff" * 20, b"\0\\x'"]),
    "fixed": (pa.binary(2), [b"\0\0", b"\xff\xff", b"a\0"]),
    "uuid": (pa.uuid(), [bytes(16), b"\xff" * 16, b"\x7f" * 16]),
    "decimal": (pa.decimal128(38, 2), [Decimal("-" + "9" * 36), Decimal("0.01"), Decimal("0")]),
    "date": (pa.date32(), [dt.date.min, dt.date(1582, 10, 10), dt.date.max]),
    "time": (pa.time64("us"), [dt.time.min, dt.time(1, 2, 3, 4), dt.time.max]),
    "timestamp": (pa.timestamp("us"), [dt.datetime.min, dt.datetime(1969, 1, 1), dt.datetime.max]),
    "zoned": (pa.timestamp("us", "UTC"), [dt.datetime(y, 1, 2, tzinfo=UTC) for y in (1, 2, 9999)]),
}


@pytest.fixture(scope="module")
def server(tarn, tmp_path_factory):
    with tarn.serve(tmp_path_factory.mktemp("server")) as server:
        server.sql("CREATE SCHEMA main.s")
        server.sql("ALTER SCHEMA main.s DISABLE PREDICTIVE OPTIMIZATION")
        yield server


class DeleteManifest(mf.ManifestWriterV2):
    def content(self):
        return mf.ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


class Table:
    def __init__(self, server, columns):
        self.server, self.name = server, f"s.t_{uuid.uuid4().hex[:8]}"
        self.py = server.catalog().create_table(self.name, pa.schema({"id": pa.int64()} | columns))

    def sql(self, statement):
        return self.server.sql(statement.replace("$t", self.name))

    def append(self, *rows):
        schema = self.py.refresh().schema().as_arrow()
        columns = zip(zip(*rows, strict=True), schema, strict=True)
        self.py.append(pa.table([pa.array(v, f.type) for v, f in columns], schema=schema))

    def delete_equal(self, column, values, partition=()):
        """As Flink does. PyIceberg has no call for it."""
        table = self.py.refresh()
        head, spec, id = table.current_snapshot(), table.spec(), uuid.uuid4().int >> 66
        stem = f"{table.location()}/metadata/{id}"
        schema = table.schema().select(column).as_arrow()
        keys = pa.table([pa.array(values, schema[0].type)], schema=schema)
        pq.write_table(keys, path := local(stem + ".parquet"))
        file = mf.DataFile.from_args(
            content=mf.DataFileContent.EQUALITY_DELETES,
            file_path=stem + ".parquet",
            file_format=mf.FileFormat.PARQUET,
            partition=Record(*partition),
            record_count=len(values),
            file_size_in_bytes=path.stat().st_size,
            equality_ids=[table.schema().find_field(column).field_id],
        )
        output = table.io.new_output(stem + "-m.avro")
        with DeleteManifest(spec, table.schema(), output, id, "deflate") as deletes:
            deletes.add(mf.ManifestEntry.from_args(status=1, snapshot_id=id, data_file=file))
        number, output = head.sequence_number + 1, table.io.new_output(stem + ".avro")
        with mf.write_manifest_list(2, output, id, head.snapshot_id, number, "deflate") as writer:
            writer.add_manifests([deletes.to_manifest_file(), *head.manifests(table.io)])
        snapshot = Snapshot(
            snapshot_id=id,
            parent_snapshot_id=head.snapshot_id,
            sequence_number=number,
            manifest_list=stem + ".avro",
            summary=Summary(Operation.DELETE),
        )
        main = SetSnapshotRefUpdate(ref_name="main", snapshot_id=id, type=SnapshotRefType.BRANCH)
        table._do_commit((AddSnapshotUpdate(snapshot=snapshot), main), ())

    def rows(self):
        """As text, in which NaN equals itself and -0.0 is not 0.0."""
        rows = self.py.refresh().scan().to_arrow().to_pylist()
        return {row["id"]: repr(row) for row in rows} | {"count": len(rows)}

    def files(self):
        return [local(task.file.file_path) for task in self.py.refresh().scan().plan_files()]

    def ids(self):
        """PyIceberg refuses a table with an equality delete, so none is left."""
        return sorted(self.py.refresh().scan(selected_fields=["id"]).to_arrow()["id"].to_pylist())


@pytest.mark.parametrize("kind", VALUES)
def test_equality_deletes_of_every_type_are_folded_in(server, kind):
    type, (a, b, c) = VALUES[kind]
    t = Table(server, {"k": type})
    t.append((1, a), (2, b), (3, c), (4, None))
    t.delete_equal("k", [a, None])
    t.append((5, a), (6, b), (7, None))
    t.delete_equal("k", [b])
    t.sql("OPTIMIZE $t")
    assert t.ids() == [3, 5, 7]


@pytest.mark.parametrize("change", ["RENAME COLUMN s.k TO j", "DROP COLUMN s.k", "DROP COLUMN s"])
def test_a_nested_key_holds_after_its_column_changes(server, change):
    t = Table(server, {"s": pa.struct({"k": pa.int32(), "v": pa.int32()})})
    t.append((1, {"k": 1}), (2, {"k": 2}), (3, None), (4, {"k": None, "v": 1}))
    t.delete_equal("s.k", [{"k": 1}, {"k": None}])
    t.sql(f"ALTER TABLE $t {change}")
    t.sql("OPTIMIZE $t")
    assert t.ids() == [2]


@pytest.mark.parametrize("how", ["", "FULL", "WHERE id < 3"])
def test_an_equality_delete_holds_for_its_own_spec_and_partition(server, how):
    t = Table(server, {"k": pa.int32(), "p": pa.string()})
    t.append((1, 1, "a"), (2, 2, "a"), (3, 3, "b"))
    t.delete_equal("k", [3])
    t.py.update_spec().add_identity("p").commit()
    t.append((4, 1, "a"), (5, 2, "a"), (6, 1, "b"), (7, 1, None), (8, 3, None))
    t.delete_equal("k", [1], ["a"])
    t.delete_equal("k", [3], [None])
    t.py.update_spec().remove_field("p").add_field("k", BucketTransform(2), "b").commit()
    t.sql(f"OPTIMIZE $t {how}")
    t.sql("OPTIMIZE $t")
    assert t.ids() == [1, 2, 5, 6, 7]


@pytest.mark.parametrize("how", ["", "ZORDER BY double", "ZORDER BY float, string"])
def test_values_come_through_bit_for_bit(server, how):
    t = Table(server, {kind: type for kind, (type, _) in VALUES.items()})
    columns = [
        [*values, None, 0.0 if kind in ("float", "double") else None]
        for kind, (_, values) in VALUES.items()
    ]
    for first in (0, 1000):
        t.append(*((first + n, *(column[n % 5] for column in columns)) for n in range(300)))
    before = t.rows()
    assert t.sql(f"OPTIMIZE $t {how}")[0]["num_files_removed"] == "2"
    assert t.rows() == before


ZEROS = {
    "list": (pa.list_(pa.list_(pa.float32())), lambda x: [None, [None, x]]),
    "key": (pa.map_(pa.float64(), pa.int32()), lambda x: [(x, 1)]),
    "value": (pa.map_(pa.string(), pa.struct({"x": pa.float64()})), lambda x: [("k", {"x": x})]),
    "struct": (pa.struct({"a": pa.float64(), "b": pa.float64()}), lambda x: {"b": x}),
}


@pytest.mark.parametrize("place", ZEROS)
def test_zeros_keep_their_signs_at_any_depth_and_into_partitions(server, place):
    type, holding = ZEROS[place]
    t = Table(server, {"p": pa.int32(), "v": type})
    for first in (0, 1000):
        t.append(*((first + n, n % 2, holding(0.0 if n % 3 else -0.0)) for n in range(100)))
    before = t.rows()
    t.py.update_spec().add_identity("p").commit()
    assert t.sql("OPTIMIZE $t FULL")[0]["num_files_added"] == "2"
    assert t.rows() == before


def test_plain_values_are_packed_bit_for_bit_and_nan_is_never_pruned(server):
    plain = {kind: pair for kind, pair in VALUES.items() if kind not in ("fixed", "time", "uuid")}
    t = Table(server, {kind: type for kind, (type, _) in plain.items()})
    columns = [
        [*values, None, 0.0 if kind in ("float", "double") else None]
        for kind, (_, values) in plain.items()
    ]
    for first in (0, 10_000):
        t.append(*((first + n, *(column[n % 5] for column in columns)) for n in range(5000)))
    before = t.rows()
    t.sql("OPTIMIZE $t")
    assert [was_packed(file) for file in t.files()] == [True]
    assert t.rows() == before
    assert t.sql("SELECT count(*) AS n FROM $t WHERE `double` > 1") == [{"n": "2000"}]
    assert len(t.py.scan("double is nan").to_arrow()) == 2000


def random_field(rng, name, depth=0):
    kinds = ["int", "string", "bool"] + ["struct", "list", "map"] * (depth < 3)
    match rng.choice(kinds):
        case "struct":
            type = pa.struct([random_field(rng, f"m{i}", depth + 1) for i in range(2)])
        case "list":
            type = pa.list_(random_field(rng, "element", depth + 1))
        case "map":
            type = pa.map_(pa.string(), random_field(rng, "value", depth + 1))
        case kind:
            type = {"int": pa.int32(), "string": pa.string(), "bool": pa.bool_()}[kind]
    return pa.field(name, type, nullable=rng.random() < 0.6)


def random_value(rng, field):
    type, few = field.type, range(rng.randrange(3))
    if field.nullable and rng.random() < 0.2:
        return None
    if pa.types.is_struct(type):
        return {member.name: random_value(rng, member) for member in type}
    if pa.types.is_map(type):
        return [(str(key), random_value(rng, type.item_field)) for key in few]
    if pa.types.is_large_list(type):
        return [random_value(rng, type.value_field) for _ in few]
    number = rng.randrange(100)
    return {pa.int32(): number, pa.bool_(): number < 50}.get(type, str(number))


@pytest.mark.parametrize("round", range(4))
def test_packing_keeps_nulls_at_every_depth_as_columns_come_and_go(server, seed, round):
    rng = random.Random(f"{seed} {round}")
    t = Table(server, {})
    for step in range(4):
        with t.py.refresh().update_schema(allow_incompatible_changes=True) as update:
            fields = [random_field(rng, f"c{step}_{i}") for i in range(3)]
            update.union_by_name(
                pa.schema([f.with_nullable(f.nullable or step > 0) for f in fields])
            )
        fields = list(t.py.schema().as_arrow())[1:]
        t.append(*((step * 100 + n, *(random_value(rng, f) for f in fields)) for n in range(60)))
    t.sql("ALTER TABLE $t RENAME COLUMN c0_0 TO c9")
    t.sql("ALTER TABLE $t DROP COLUMN c1_1")
    before = t.sql("SELECT * FROM $t ORDER BY id")
    t.sql("OPTIMIZE $t")
    assert [was_packed(file) for file in t.files()] == [True]
    assert t.sql("SELECT * FROM $t ORDER BY id") == before


def test_packed_files_are_near_their_target_and_the_rest_is_scanned(server):
    t, rng, target = Table(server, {"v": pa.binary()}), random.Random(1), 200_000
    t.sql(f"ALTER TABLE $t SET TBLPROPERTIES ('write.target-file-size-bytes' = {target})")
    for first in range(0, 2500, 100):
        t.append(*((first + n, rng.randbytes(400)) for n in range(100)))
        if first == 0:
            t.delete_equal("id", [7])
    t.sql("OPTIMIZE $t")
    sizes = [file.stat().st_size for file in t.files() if was_packed(file)]
    assert len(sizes) == len(t.files()) - 1
    assert all(target * 0.6 < size < target * 1.3 for size in sizes), sizes
    assert t.ids() == [n for n in range(2500) if n != 7]


@pytest.fixture
def external(server, tmp_path):
    """A log to write, and a call that compacts its table and returns the live files."""
    log = Log(tmp_path / (name := f"t_{uuid.uuid4().hex[:8]}"))

    def optimize():
        server.sql(f"CREATE EXTERNAL LOCATION {name} URL '{tmp_path}'")
        server.sql(f"CREATE TABLE s.{name} LOCATION '{log.root}'")
        server.sql(f"OPTIMIZE s.{name}")
        return [local(url) for url in DeltaTable(log.root).file_uris()]

    return log, optimize


def newest_stats(log):
    actions = log.actions(DeltaTable(log.root).version())
    (add,) = (action["add"] for action in actions if "add" in action)
    return json.loads(add["stats"])


WRITERS = {
    "pages": ({"data_page_version": "2.0", "data_page_size": 100, "row_group_size": 700}, True),
    "deltas": ({"use_dictionary": False, "column_encoding": {"s": "DELTA_BYTE_ARRAY"}}, True),
    "int96": ({"use_deprecated_int96_timestamps": True}, False),
    "milliseconds": ({"coerce_timestamps": "ms"}, False),
    "fixed decimals": ({"store_decimal_as_integer": False}, False),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_files_of_any_writer_keep_their_rows_and_bounds(external, writer):
    (log, optimize), (options, is_packed) = external, WRITERS[writer]
    log.create({"s": "string", "at": "timestamp", "d": "decimal(9,2)", "l": list_of("long")})
    at = dt.datetime(1960, 1, 1, tzinfo=UTC)
    parts = [
        pa.table(
            {
                "s": [text] * 1000,
                "at": [at + dt.timedelta(seconds=n) for n in range(1000)],
                "d": pa.array([Decimal(n - 500) for n in range(1000)], pa.decimal128(9, 2)),
                "l": [list(range(n % 30)) for n in range(1000)],
            }
        )
        for text in ("", "z")
    ]
    usual = {"store_decimal_as_integer": True}
    log.commit(log.add(parts[0], **usual | options), log.add(parts[1], **usual))
    (file,) = optimize()
    assert was_packed(file) == is_packed
    order = [("s", "ascending"), ("at", "ascending")]
    for rows in pq.read_table(file), connect_duckdb().sql(f"FROM '{file}'").to_arrow_table():
        assert rows.sort_by(order).to_pylist() == pa.concat_tables(parts).to_pylist()
    stats = newest_stats(log)
    assert stats["minValues"] == {"s": "", "at": "1960-01-01T00:00:00.000Z", "d": -500}
    assert stats["maxValues"] == {"s": "z", "at": "1960-01-01T00:16:39.000Z", "d": 499}


@pytest.mark.parametrize("mode", ["id", "name"])
def test_packing_follows_column_mapping(external, mode):
    log, optimize = external
    columns = [
        mapped("a", "long", 7, "b"),
        mapped("b", "long", 3, "a"),
        mapped("p", "long", 9, "q"),
    ]
    settings = {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "9"}
    log.create(columns, ["p"], settings, features=["columnMapping"])
    ids = (3, 7, 1) if mode == "name" else (7, 3, 1)
    rows = with_ids(pa.table({"a": [1], "b": [2], "dropped": [3]}), *ids)
    log.commit(*(log.add(rows, {"q": "5"}) for _ in range(2)))
    (file,) = optimize()
    a, b = (2, 1) if mode == "name" else (1, 2)
    assert (was_packed(file), pq.read_table(file).to_pylist()) == (True, [{"b": a, "a": b}] * 2)
    assert [f.metadata[b"PARQUET:field_id"] for f in pq.read_schema(file)] == [b"7", b"3"]
    assert newest_stats(log)["minValues"] == {"b": a, "a": b}


@pytest.mark.parametrize("sizes", [(0, 0), (None, 0), (0, None), (20, None)])
def test_a_size_that_the_log_has_wrong_does_no_harm(external, sizes):
    log, optimize = external
    log.create({"id": "long"})
    for n, size in enumerate(sizes):
        add = log.add(pa.table({"id": [n]}))
        log.commit(add if size is None else changed(add, size=size))
    (file,) = optimize()
    assert sorted(pq.read_table(file)["id"].to_pylist()) == [0, 1]


def test_a_bound_of_infinities_is_no_finite_number(server, external):
    log, optimize = external
    log.create({"up": "double", "down": "float"})
    rows = pa.table({"up": [math.inf], "down": pa.array([-math.inf], "float32")})
    log.commit(log.add(rows), log.add(rows))
    optimize()
    assert newest_stats(log)["minValues"] == newest_stats(log)["maxValues"] == {}
    least = server.sql(f"SELECT min(up) AS up, max(down) AS down FROM s.{log.root.name}")
    assert least == [{"up": "Infinity", "down": "-Infinity"}]


def repeated(values, count):
    return pa.table(
        {"v": pa.DictionaryArray.from_arrays([n % len(values) for n in range(count)], values)}
    )


def test_large_values_of_a_dictionary_are_packed_in_little_memory(tarn, tmp_path):
    log = Log(tmp_path / "lake/t")
    log.create([field("v", "string")])
    log.commit(*(log.add(repeated([letter * 600_000], 500)) for letter in "ab"))
    with tarn.serve(tmp_path, "--statement-memory", "128MiB") as server:
        server.sql(f"CREATE EXTERNAL LOCATION lake URL '{log.root.parent}'")
        server.sql("CREATE SCHEMA s")
        server.sql(f"CREATE TABLE s.t LOCATION '{log.root}'")
        server.sql("OPTIMIZE s.t")
    (file,) = map(local, DeltaTable(log.root).file_uris())
    assert (was_packed(file), pq.read_metadata(file).num_rows) == (True, 1000)


def test_dictionaries_that_do_not_fit_in_one_are_not_spelled_out(external):
    (log, optimize), rng = external, random.Random(1)
    log.create({"v": "binary"})
    for _ in range(3):
        log.commit(log.add(repeated([rng.randbytes(1000) for _ in range(900)], 18_000)))
    before = sum(file.stat().st_size for file in log.root.glob("*.parquet"))
    assert sum(file.stat().st_size for file in optimize()) < 2 * before


@pytest.mark.parametrize("using", ["DELTA", "ICEBERG"])
def test_files_on_an_object_store_are_packed(lake, minio, using):
    name = f"lake.{using}_table"
    lake.sql(f"CREATE TABLE {name} (id BIGINT, p INT) USING {using} PARTITIONED BY (p)")
    for first in (0, 100, 200):
        lake.sql(f"INSERT INTO {name} SELECT id, 7 FROM range({first}, {first + 100})")
    before = lake.sql(f"SELECT * FROM {name} ORDER BY id")
    assert lake.sql(f"OPTIMIZE {name}")[0]["num_files_added"] == "1"
    assert lake.sql(f"SELECT * FROM {name} ORDER BY id") == before
    folder = lake.sql(f"DESCRIBE DETAIL {name}")[0]["location"].removeprefix("s3://")
    files = minio.fs.get_file_info(FileSelector(folder, recursive=True))
    data = [minio.fs.open_input_file(f.path) for f in files if f.extension == "parquet"]
    assert sum(map(was_packed, data)) == 1
