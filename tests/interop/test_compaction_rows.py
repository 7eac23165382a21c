"""Compaction changes no row and undoes no delete, whatever the keys and values."""

import datetime as dt
import math
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import manifest as mf
from pyiceberg.table.refs import SnapshotRefType
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.transforms import BucketTransform
from pyiceberg.typedef import Record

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
