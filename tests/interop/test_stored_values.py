"""What a statement stores: numbers as Spark converts them, and variants as they were given."""

import json
import random
import struct
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.program import SqlError

from engines import NAMESPACE
from logs import Log, field, list_of, struct_of
from writing import Written, files_of


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return tmp_path_factory.mktemp("lake")


@pytest.fixture(scope="module")
def server(tarn, lake, tmp_path_factory):
    with tarn.serve(tmp_path_factory.mktemp("server"), "--storage", lake) as started:
        started.sql(f"CREATE SCHEMA {NAMESPACE}")
        started.sql(f"ALTER SCHEMA {NAMESPACE} DISABLE PREDICTIVE OPTIMIZATION")
        yield started


def stored(table):
    rows = [row for file in files_of(table) for row in pq.read_table(file).to_pylist()]
    return sorted(rows, key=lambda row: row["id"])


@pytest.mark.parametrize("source", ["DECIMAL(9, 9)", "DECIMAL(18, 2)", "DECIMAL(38, 20)", "DOUBLE"])
def test_numbers_are_rounded_or_cut_as_in_spark(server, source, seed):
    pick, exact = random.Random(seed), Context(prec=60)
    digits, scale = (17, None) if source == "DOUBLE" else json.loads(f"[{source[8:-1]}]")

    def number():
        most = 10 ** pick.choice([1, 3, digits])
        places = pick.randrange(30) if scale is None else scale
        value = Decimal(pick.randrange(1 - most, most)).scaleb(-places, exact)
        return Decimal(repr(float(value))) if scale is None else value

    def at(value, places, rounding=ROUND_HALF_UP):
        return value.quantize(Decimal(1).scaleb(-places), rounding, exact)

    numbers = [number() for _ in range(200)]
    columns = "id INT, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(22, 1), w DECIMAL(38, 8)"
    table = Written(server, "delta", f"{columns}, from_text DECIMAL(22, 1)")
    rows = ", ".join(f"({id}, '{value:e}')" for id, value in enumerate(numbers))
    table.sql(
        "INSERT INTO $t SELECT id, x, x, x, x, x, text FROM "
        f"(SELECT *, CAST(text AS {source}) AS x FROM (VALUES {rows}) v (id, text))"
    )
    for row, x in zip(stored(table), numbers, strict=True):
        whole = int(float(x)) if scale is None else at(x, 0, ROUND_DOWN)
        want = [whole, float(np.float32(float(x))), float(x), at(x, 1), at(x, 8), at(x, 1)]
        assert list(row.values())[1:] == want, x


def variant(value):
    return {"metadata": b"\1\0\0", "value": value}


JSON_NULL = variant(b"\0")
SHORT_DECIMAL = variant(b"\x20\2" + struct.pack("<i", -5))
VALUES = [
    JSON_NULL,
    None,
    variant(b"\x04"),
    variant(b"\x0c\x2a"),
    variant(b"\x18" + struct.pack("<q", 2**63 - 1)),
    SHORT_DECIMAL,
    variant(b"\x28\5" + (10**37 + 1).to_bytes(16, "little")),
    variant(b"\x2c" + struct.pack("<i", 19000)),
    variant(b"\x30" + struct.pack("<q", 10**15 + 1)),
    variant(b"\x34" + struct.pack("<q", 10**15 + 1)),
    variant(b"\x38" + struct.pack("<f", 0.1)),
    variant(b"\x3c" + struct.pack("<i", 2) + b"\xff\0"),
    variant(b"\3\1\0\1\0"),
]
VARIANT = pa.struct([pa.field(name, pa.binary(), False) for name in ("metadata", "value")])
SCHEMA = pa.schema(
    {"id": pa.int32(), "v": VARIANT, "s": pa.struct({"v": VARIANT}), "l": pa.list_(VARIANT)}
)


def registered(server, folder, *files):
    log = Log(folder)
    parts = {"id": "integer", "v": "variant", "s": struct_of(field("v", "variant"))}
    log.create({**parts, "l": list_of("variant")}, features=["variantType"])
    log.commit(*(log.add(pa.Table.from_pylist(rows, SCHEMA)) for rows in files))
    server.sql(f"CREATE TABLE {NAMESPACE}.{folder.name} LOCATION '{folder}'")
    return f"{NAMESPACE}.{folder.name}"


def rows_written(server, folder, statement):
    old = set(folder.glob("*.parquet"))
    server.sql(statement.replace("$t", f"{NAMESPACE}.{folder.name}"))
    new = set(folder.glob("*.parquet")) - old
    rows = [row for file in new for row in pq.read_table(file).to_pylist()]
    return sorted(rows, key=lambda row: row["id"])


def rows_of(values):
    return [{"id": id, "v": v, "s": {"v": v}, "l": [v, VALUES[2]]} for id, v in enumerate(values)]


def test_rewrites_keep_the_bytes_of_every_variant(server, lake):
    rows, extra = rows_of(VALUES), {"id": 100, "v": JSON_NULL, "s": None, "l": [JSON_NULL, None]}
    name = registered(server, lake / "kept", rows[::2], [extra, *rows[1::2]])
    server.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')")
    merge = "MERGE INTO $t t USING range(6) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = s.id"
    for statement, want in [
        ("OPTIMIZE $t", [*rows, extra]),
        ("UPDATE $t SET id = id + 0 WHERE v IS NOT NULL", [*rows, extra]),
        (merge, [*rows, extra]),
        ("DELETE FROM $t WHERE id = 100", rows),
    ]:
        assert rows_written(server, lake / "kept", statement) == want, statement
    feed = pq.read_table(lake / "kept/_change_data").drop_columns("_change_type").to_pylist()
    assert all(row in [*rows, extra] for row in feed)
    assert len(feed) == 2 * len(rows) + 2 * 6 + 1


def test_a_query_keeps_json_null_apart_from_null(server, lake):
    rows = rows_of(VALUES[:4])
    name = registered(server, lake / "read", rows[:1], rows[1:])
    assert rows_written(server, lake / "read", "INSERT OVERWRITE $t SELECT * FROM $t") == rows
    assert server.sql(f"SELECT v, v::string AS text FROM {name} WHERE id < 2 ORDER BY id") == [
        {"v": "null", "text": None},
        {"v": None, "text": None},
    ]


def test_what_cannot_be_kept_is_refused(server, lake):
    row = {"id": 1, "v": SHORT_DECIMAL, "l": [JSON_NULL, None]}
    name = registered(server, lake / "refused", [row])
    assert server.sql(f"SELECT v FROM {name}") == [{"v": "-0.05"}]
    for column, cause in ("l", "JSON's null"), ("v", "decimal of fewer than 5 digits"):
        with pytest.raises(SqlError, match=cause):
            server.sql(f"INSERT INTO {name} ({column}) SELECT {column} FROM {name}")
    log = Log(lake / "refused")
    shredded = pa.struct({"metadata": pa.binary(), "value": pa.binary(), "typed_value": pa.int32()})
    value = pa.array([{"metadata": b"\1\0\0", "typed_value": 7}], shredded)
    log.commit(log.add(pa.table({"id": pa.array([2], "int32"), "v": value})))
    with pytest.raises(SqlError, match="shredded variant v"):
        server.sql(f"OPTIMIZE {name}")
    assert len(list((lake / "refused").glob("*.parquet"))) == 2


BINARY = VALUES[-2]
# [[binary]], {"k": binary} and a string that looks like binary's header.
IN_ARRAYS = variant(b"\3\1\0\x0b\3\1\0\7" + BINARY["value"])
IN_OBJECT = {"metadata": b"\1\1\0\1k", "value": b"\2\1\0\0\7" + BINARY["value"]}
LOOKALIKE = variant(b"\3\1\0\2\5<")


def test_binary_in_a_variant_never_becomes_text_unasked(server, lake):
    rows = rows_of([BINARY, IN_ARRAYS, IN_OBJECT, LOOKALIKE])
    name = registered(server, lake / "binary", rows)
    copy = "INSERT INTO $t ({0}) SELECT {0} FROM $t WHERE id = {1}"
    for statement in [
        *(copy.format(column, id) for id, column in enumerate("vsl")),
        "CREATE TABLE $t_copy AS SELECT * FROM $t",
        "INSERT INTO $t (v) SELECT array(v)::variant FROM $t",
        "MERGE INTO $t t USING $t s ON t.id = s.id + 9 WHEN NOT MATCHED THEN INSERT *",
        "UPDATE $t SET v = s.v",
    ]:
        with pytest.raises(SqlError, match=r"holds binary: write parse_json\(to_json"):
            server.sql(statement.replace("$t", name))
    assert rows_written(server, lake / "binary", copy.format("id, v, s, l", 3)) == rows[3:]
    server.sql(f"CREATE TABLE {name}_text AS SELECT id, parse_json(to_json(v)) AS v FROM {name}")
    for table in name, f"{name}_text":
        got = server.sql(f"SELECT v FROM {table} WHERE id < 3 ORDER BY id")
        assert [json.loads(row["v"]) for row in got] == ["/wA=", [["/wA="]], {"k": "/wA="}]


def test_shredded_binary_is_refused_before_any_commit(server, lake):
    log, name = Log(lake / "shredded"), f"{NAMESPACE}.shredded"
    log.create({"v": "variant"}, features=["variantType"])
    kind = pa.struct(dict.fromkeys(("metadata", "value", "typed_value"), pa.binary()))
    value = pa.array([{"metadata": b"\1\0\0", "typed_value": b"\xff"}], kind)
    log.commit(log.add(pa.table({"v": value})))
    server.sql(f"CREATE TABLE {name} LOCATION '{lake / 'shredded'}'")
    history = server.sql(f"DESCRIBE HISTORY {name}")
    with pytest.raises(SqlError, match="holds binary"):
        server.sql(f"INSERT INTO {name} SELECT * FROM {name}")
    with pytest.raises(SqlError, match="shredded variant v"):
        server.sql(f"REORG TABLE {name} APPLY (UPGRADE UNIFORM (ICEBERG_COMPAT_VERSION = 3))")
    assert server.sql(f"DESCRIBE HISTORY {name}") == history


def test_sanitised_copies_keep_the_bytes_of_unmasked_variants(tarn, tmp_path):
    rows = rows_of([*VALUES, IN_OBJECT])
    with tarn.serve(tmp_path / "server", "--storage", tmp_path / "lake") as server:
        server.sql(f"CREATE SCHEMA {NAMESPACE}")
        name = registered(server, tmp_path / "lake/filtered", rows)
        server.sql(f"CREATE FUNCTION {name}_f(id INT) RETURN id <> 2")
        server.sql(f"ALTER TABLE {name} SET ROW FILTER {name}_f ON (id)")
        assert len(server.sql(f"SELECT id FROM {name}")) == len(rows) - 1
        (copy,) = (f for f in tmp_path.rglob("*.parquet") if f.parent.name != "filtered")
        assert pq.read_table(copy).to_pylist() == rows[:2] + rows[3:]


def test_new_variants_follow_the_specification(server):
    table = Written(server, "delta", "id INT, v VARIANT")
    table.sql("""INSERT INTO $t VALUES
        (0, parse_json(' null ')), (1, parse_json('{"a": null}'):a), (2, parse_json('{}'):a),
        (3, array(parse_json('null'))::variant), (4, parse_json('{"c": true, "b": {"a": false}}'))
    """)
    *simple, nested = [row["v"] for row in stored(table)]
    assert simple == [JSON_NULL, JSON_NULL, None, VALUES[-1]]
    # The object lists b before c, and the metadata does not claim that its keys are sorted.
    assert nested["metadata"].startswith(b"\1\3")
    keys = nested["metadata"][-3:].decode()
    assert [keys[id] for id in nested["value"][2:4]] == ["b", "c"]
