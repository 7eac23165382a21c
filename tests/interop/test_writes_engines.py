"""Other engines read every kind of table that Tarn's SQL wrote, and then write to it."""

import contextlib
import datetime as dt
import json
import math
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyiceberg.conversions import from_bytes
from pyiceberg.partitioning import _to_partition_representation as plain_value

from tools.minio import BUCKET
from tools.trino import storage_settings

import engines as clients
from engines import NAMESPACE
from writing import KINDS, Written

COLUMNS = "id INT NOT NULL, p STRING, n INT"
# Each statement, and the rows after it, by id.
LIFE = [
    (
        "INSERT INTO $t VALUES (1, 'a/b', 1), (2, 'a/b', 2), (3, 'a/b', 3), "
        "(4, NULL, 4), (5, 'é %=', 5)",
        {1: ("a/b", 1), 2: ("a/b", 2), 3: ("a/b", 3), 4: (None, 4), 5: ("é %=", 5)},
    ),
    ("DELETE FROM $t WHERE id IN (1, 5)", {2: ("a/b", 2), 3: ("a/b", 3), 4: (None, 4)}),
    ("UPDATE $t SET n = 40, p = 'c' WHERE id = 4", {2: ("a/b", 2), 3: ("a/b", 3), 4: ("c", 40)}),
    (
        "MERGE INTO $t t USING (VALUES (2, 'a/b', 20), (6, NULL, 6)) s (id, p, n) ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
        {2: ("a/b", 20), 3: ("a/b", 3), 4: ("c", 40), 6: (None, 6)},
    ),
]
LAST = LIFE[-1][1]


@pytest.fixture(scope="module")
def servers(tarn, minio, tmp_path_factory):
    flags = {"disk": [], "s3": ["--storage", f"s3://{BUCKET}/written"]}
    with contextlib.ExitStack() as stack:
        found = {}
        for kind in flags:
            folder = tmp_path_factory.mktemp("server")
            found[kind] = stack.enter_context(tarn.serve(folder, *flags[kind]))
            found[kind].sql(f"CREATE SCHEMA {NAMESPACE}")
            found[kind].sql(f"ALTER SCHEMA {NAMESPACE} DISABLE PREDICTIVE OPTIMIZATION")
        yield found


@pytest.fixture(scope="module")
def trinos(servers, minio, trino):
    found = {kind: clients.Trino(server, trino) for kind, server in servers.items()}
    for kind, server in servers.items():
        rest = {"uri": server.rest_uri, "security": "OAUTH2", "oauth2.token": server.token}
        settings = {f"iceberg.rest-catalog.{key}": value for key, value in rest.items()}
        settings |= {"iceberg.catalog.type": "rest", **storage_settings(minio)}
        trino.add_catalog(found[kind].catalog, settings)
    return found


def lived(server, kind):
    table = Written(server, kind, COLUMNS, "PARTITIONED BY (p)")
    for statement, _ in LIFE:
        table.sql(statement)
    return table


def by_id(rows):
    found = [tuple(row.values()) if isinstance(row, dict) else tuple(row) for row in rows]
    assert len(found) == len({row[0] for row in found})
    return {int(id): (p, int(n)) for id, p, n in found}


def expected_feed():
    """(id, p, n, change type, version), with the table's creation as version 0."""
    feed, old = [], {}
    for version, (_, new) in enumerate(LIFE, 1):
        for id in old.keys() | new.keys():
            if id in old and old[id] != new.get(id):
                feed.append((id, *old[id], "update_preimage" if id in new else "delete", version))
            if id in new and new[id] != old.get(id):
                feed.append((id, *new[id], "update_postimage" if id in old else "insert", version))
        old = new
    return Counter(feed)


FEED_COLUMNS = ["id", "p", "n", "_change_type", "_commit_version"]


def delta_rs_rows(location, options=None):
    table = DeltaTable(location, storage_options=options)
    return pa.table(QueryBuilder().register("t", table).execute("SELECT * FROM t").read_all())


@pytest.mark.parametrize(
    ("kind", "storage"),
    [("delta", "disk"), ("delta", "s3"), ("delta-vectors", "s3"), ("delta-uniform", "disk")],
)
def test_delta_rs_reads_and_then_writes(servers, minio, kind, storage):
    table = lived(servers[storage], kind)
    location, options = table.detail["location"], minio.storage_options
    rows = delta_rs_rows(location, options)
    assert by_id(rows.to_pylist()) == LAST
    if kind != "delta":
        return  # delta-rs writes to no table with row tracking or IcebergCompat
    theirs = DeltaTable(location, storage_options=options)
    feed = pa.table(theirs.load_cdf(starting_version=1).read_all()).select(FEED_COLUMNS)
    assert Counter(tuple(row.values()) for row in feed.to_pylist()) == expected_feed()
    theirs.delete("id = 2")
    write_deltalake(
        theirs, pa.Table.from_pylist([{"id": 7, "p": "a/b", "n": 7}], rows.schema), mode="append"
    )
    table.sql("DELETE FROM $t WHERE id = 3")
    assert by_id(table.sql("SELECT * FROM $t")) == {4: LAST[4], 6: LAST[6], 7: ("a/b", 7)}


def check_lineage(read, first, rewritten):
    """`read(version)` gives each row's id, row id and last change. Only row 3 never changes."""
    before, after = ({id: rest for id, *rest in read(version)} for version in (first, rewritten))
    assert {id: after[id][0] for id in (2, 3, 4)} == {id: before[id][0] for id in (2, 3, 4)}
    assert after[6][0] not in {row_id for row_id, _ in before.values()}
    assert after[3][1] == before[3][1] < after[4][1] < after[2][1] == after[6][1]


SPARK_WRITE = (
    "MERGE INTO $t t USING (SELECT * FROM VALUES (3, 'a/b', 30), (7, 'd', 7) v (id, p, n)) s "
    "ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
)
AFTER_SPARK = LAST | {3: ("a/b", 30), 7: ("d", 7)}


@pytest.mark.parametrize("kind", [name for name in KINDS if name.startswith("delta")])
def test_spark_reads_and_then_writes_delta(servers, spark, kind):
    table = lived(servers["disk"], kind)
    name = f"delta.`{table.detail['location']}`"
    assert by_id(spark.sql(f"SELECT * FROM {name}").collect()) == LAST
    if table.kind.has("ChangeDataFeed"):
        feed = spark.sql(f"SELECT {', '.join(FEED_COLUMNS)} FROM table_changes('{name}', 1)")
        assert Counter(map(tuple, feed.collect())) == expected_feed()
    if table.kind.has("RowTracking"):
        table.sql("REORG TABLE $t APPLY (PURGE)")
        query = f"SELECT id, _metadata.row_id, _metadata.row_commit_version FROM {name} "
        check_lineage(lambda when: spark.sql(query + when).collect(), "VERSION AS OF 1", "")
    spark.sql(SPARK_WRITE.replace("$t", name))
    table.sql("UPDATE $t SET n = n + 0")
    assert by_id(table.sql("SELECT * FROM $t")) == AFTER_SPARK


def test_spark_keeps_the_rules_that_tarn_gave_a_table(servers, spark):
    table = Written(servers["disk"], "delta", "id INT, twice INT GENERATED ALWAYS AS (id * 2)")
    table.sql("ALTER TABLE $t ADD CONSTRAINT positive CHECK (id > 0)")
    table.sql("INSERT INTO $t (id) VALUES (1)")
    location = table.detail["location"]
    spark.sql(f"INSERT INTO delta.`{location}` (id) VALUES (2)")
    with pytest.raises(Exception, match="positive"):
        spark.sql(f"INSERT INTO delta.`{location}` (id) VALUES (0)")
    write_deltalake(
        location,
        pa.table({"id": pa.array([3], "int32"), "twice": pa.array([6], "int32")}),
        mode="append",
    )
    assert [row["twice"] for row in table.sql("SELECT * FROM $t ORDER BY id")] == ["2", "4", "6"]


ICEBERGS = [
    ("iceberg2", "s3"),
    ("iceberg2-deletes", "disk"),
    ("iceberg3", "disk"),
    ("iceberg3-vectors", "s3"),
]


@pytest.mark.parametrize(("kind", "storage"), ICEBERGS)
def test_pyiceberg_reads_and_then_writes(servers, minio, kind, storage):
    table, engine = lived(servers[storage], kind), clients.PyIceberg(servers[storage], minio)
    assert by_id(engine.rows(table.short)) == LAST
    assert by_id(clients.DuckDB(servers[storage], minio).rows(table.short)) == LAST
    if kind.startswith("iceberg3"):
        return  # PyIceberg does not write format 3
    engine.append(table.short, [(7, "d", 7)])
    engine.delete(table.short, 2)
    table.sql("DELETE FROM $t WHERE id = 3")
    assert by_id(engine.rows(table.short)) == {4: LAST[4], 6: LAST[6], 7: ("d", 7)}


@pytest.mark.parametrize(("kind", "storage"), ICEBERGS)
def test_spark_and_trino_read_and_then_write_iceberg(servers, minio, spark, trinos, kind, storage):
    table, trino = lived(servers[storage], kind), trinos[storage]
    engine = clients.Spark(servers[storage], minio, spark)
    assert by_id(engine.rows(table.short)) == by_id(trino.rows(table.short)) == LAST
    if kind.startswith("iceberg3"):
        table.sql("REORG TABLE $t APPLY (PURGE)")
        first = table.sql("DESCRIBE HISTORY $t")[-1]["version"]
        query = "SELECT id, _row_id, _last_updated_sequence_number FROM $t "
        check_lineage(
            lambda when: engine.run(query + when, table.short), f"VERSION AS OF {first}", ""
        )
    engine.run(SPARK_WRITE, table.short)
    trino.run("UPDATE $t SET n = 70 WHERE id = 7", table.short)
    table.sql("UPDATE $t SET n = n + 0")
    assert by_id(trino.rows(table.short)) == AFTER_SPARK | {7: ("d", 70)}


UTC = dt.UTC
LONG = "é" * 300
# A type, and two of its values in SQL and in Python. A third row is all NULL.
TYPES = {
    "BOOLEAN": [("false", False), ("true", True)],
    "INT": [("-2147483648", -(2**31)), ("7", 7)],
    "BIGINT": [("-1", -1), ("9223372036854775807", 2**63 - 1)],
    "FLOAT": [("float('-inf')", -math.inf), ("1.5", 1.5)],
    "DOUBLE": [("1e-300", 1e-300), ("double('NaN')", math.nan)],
    "DECIMAL(4, 2)": [("-0.05", Decimal("-0.05")), ("99.99", Decimal("99.99"))],
    "DECIMAL(18, 0)": [("-128", Decimal(-128)), ("128", Decimal(128))],
    "DECIMAL(24, 4)": [("-1", Decimal(-1)), (f"{10**19}.0001", Decimal(f"{10**19}.0001"))],
    "STRING": [("'a b'", "a b"), (f"'{LONG}'", LONG)],
    "BINARY": [("X'00'", b"\0"), ("X'FF00FE0102'", b"\xff\0\xfe\1\2")],
    "DATE": [("'1969-12-31'", dt.date(1969, 12, 31)), ("'9999-12-31'", dt.date.max)],
    "TIMESTAMP": [
        ("'1969-12-31 23:59:59.999999'", dt.datetime(1969, 12, 31, 23, 59, 59, 999999, UTC)),
        ("'2024-02-29 12:00:00.000001+02:00'", dt.datetime(2024, 2, 29, 10, 0, 0, 1, UTC)),
    ],
    "TIMESTAMP_NTZ": [
        ("'1900-01-01 00:00:00'", dt.datetime(1900, 1, 1)),
        ("'2024-02-29 12:00:00.000999'", dt.datetime(2024, 2, 29, 12, 0, 0, 999)),
    ],
    "SMALLINT": [("-32768", -32768), ("1", 1)],
    # PyIceberg reads a null list of structs as an empty one, so this one is never null itself.
    "STRUCT<l: ARRAY<STRUCT<x: INT>>>": [
        ("struct(array())", {"l": []}),
        ("struct(array(struct(1), NULL))", {"l": [{"x": 1}, None]}),
    ],
    "MAP<STRING, ARRAY<INT>>": [("map()", []), ("map('k', array(1))", [("k", [1])])],
    "STRUCT<a: INT, b: STRUCT<c: STRING>>": [
        ("struct(1, NULL)", {"a": 1, "b": None}),
        ("struct(NULL, struct('z'))", {"a": None, "b": {"c": "z"}}),
    ],
}


def typed(server, kind, more=""):
    columns = ", ".join(f"c{i} {type}" for i, type in enumerate(TYPES))
    table = Written(server, kind, f"id INT, {columns}", more)
    rows = [", ".join(values[row][0] for values in TYPES.values()) for row in (0, 1)]
    table.sql(f"INSERT INTO $t VALUES (0, {rows[0]}), (1, {rows[1]}), (2{', NULL' * len(TYPES)})")
    return table


def assert_typed(rows):
    found = sorted([*row.values()] for row in rows.to_pylist())
    for i, (type, values) in enumerate(TYPES.items(), 1):
        want = [value for _, value in values] + [None]
        for got, value in zip((row[i] for row in found), want, strict=True):
            assert got == value or (got != got and value != value), type


def names_of(*starts):
    return [f"c{i}" for i, type in enumerate(TYPES) if type.startswith(starts)]


SCALARS = names_of("BOOL", "INT", "BIG", "FLOAT", "DEC", "STRING", "DATE", "TIME", "SMALL")


@pytest.mark.parametrize(
    ("kind", "partitioned"), [("delta", True), ("delta-ids", False), ("delta-uniform", False)]
)
def test_every_type_in_delta(servers, tarn, readers, kind, partitioned):
    table = typed(servers["disk"], kind, f"PARTITIONED BY ({', '.join(SCALARS)})" * partitioned)
    location = table.detail["location"]
    assert_typed(delta_rs_rows(location))
    output = ["--output", Path(location.removeprefix("file://")).with_name(table.short)]
    published = tarn.sync(location, *output)
    # Under column mapping, only IcebergCompat gives the elements of lists their ids.
    assert published["copied_files"] == (kind == "delta-ids")
    tarn.json("verify", location, *output, "--rows")
    for reader in readers.values():
        reader.open(published["metadata_location"])
        assert_typed(reader.rows())
    if "spark" in readers:
        assert_typed(readers["spark"].session.read.format("delta").load(location).toArrow())


@pytest.mark.parametrize("kind", ["iceberg2"])
def test_every_type_in_iceberg(servers, minio, readers, kind):
    table = clients.PyIceberg(servers["disk"], minio).load(typed(servers["disk"], kind).short)
    for reader in readers.values():
        reader.open(table.metadata_location)
        assert_typed(reader.rows())
    (file,) = [task.file for task in table.scan().plan_files()]
    wide = pq.read_metadata(file.file_path.removeprefix("file://")).schema.column(8)
    assert (wide.precision, wide.length) == (24, 11)
    rows = table.scan().to_arrow()
    for name in SCALARS:
        field = table.schema().find_field(name)
        values = [plain_value(field.field_type, v) for v in rows[name].drop_null().to_pylist()]
        assert file.null_value_counts[field.field_id] == 1
        if LONG not in values:
            bounds = (file.lower_bounds[field.field_id], file.upper_bounds[field.field_id])
            assert [from_bytes(field.field_type, bound) for bound in bounds] == sorted(values)
    assert table.schema().find_field(names_of("DOUBLE")[0]).field_id not in file.upper_bounds


def test_partition_values_are_those_that_pyiceberg_computes(servers, minio):
    hashed = names_of("INT", "BIG", "DEC", "STRING", "BIN", "DATE", "TIME")
    date, stamp, local = names_of("DATE", "TIME")
    terms = [f"bucket(1000, {name})" for name in hashed]
    terms += [f"truncate(3, {name})" for name in names_of("BIG", "DEC", "STRING", "BIN")]
    terms += [f"years({date})", f"hours({stamp})", f"months({local})", *names_of("BOOL", "FLOAT")]
    written = typed(servers["disk"], "iceberg2", f"PARTITIONED BY ({', '.join(terms)})")
    table = clients.PyIceberg(servers["disk"], minio).load(written.short)
    files = [task.file for task in table.scan().plan_files()]
    assert len(files) == 3
    for file in files:
        (row,) = pq.read_table(file.file_path.removeprefix("file://")).to_pylist()
        for i, part in enumerate(table.spec().fields):
            source = table.schema().find_field(part.source_id)
            value = plain_value(source.field_type, row[source.name])
            assert file.partition[i] == part.transform.transform(source.field_type)(value), part


def test_other_engines_find_rows_by_transformed_partitions(servers, minio, spark, trinos):
    """They skip files by their own transforms, so a wrong partition value would lose the row."""
    server = servers["disk"]
    # Each column's type and partition, and two values that are written alike in every dialect.
    columns = {
        "a": ("BIGINT", "bucket(97, a)", "-7", "12345678901"),
        "b": ("STRING", "bucket(97, b)", "'é/1'", "''"),
        "c": ("DECIMAL(9, 2)", "bucket(97, c)", "-1.28", "1.28"),
        "d": ("INT", "truncate(10, d)", "-1", "10"),
        "e": ("STRING", "truncate(2, e)", "'ééé'", "'a'"),
        "f": ("DECIMAL(9, 2)", "truncate(50, f)", "-0.01", "10.65"),
        "g": ("DATE", "years(g)", "DATE '1969-12-31'", "DATE '2024-01-01'"),
        "h": ("DATE", "months(h)", "DATE '1969-12-31'", "DATE '2024-02-29'"),
    }
    times = "TIMESTAMP '1969-12-31 23:59:59.999'", "TIMESTAMP '2024-02-29 00:00:00'"
    columns |= {"i": ("TIMESTAMP", "days(i)", *times), "j": ("TIMESTAMP_NTZ", "hours(j)", *times)}
    types, terms, *rows = zip(*columns.values(), strict=True)
    definition = ", ".join(map(" ".join, zip(columns, types, strict=True)))
    table = Written(
        server, "iceberg2", f"id INT, {definition}", f"PARTITIONED BY ({', '.join(terms)})"
    )
    table.sql(f"INSERT INTO $t VALUES (0, {', '.join(rows[0])}), (1, {', '.join(rows[1])})")
    for engine in clients.Spark(server, minio, spark), trinos["disk"]:
        for id, row in enumerate(rows):
            where = " AND ".join(map(" = ".join, zip(columns, row, strict=True)))
            found = engine.run(f"SELECT id FROM $t WHERE {where}", table.short)
            assert list(map(tuple, found)) == [(id,)], engine


@pytest.mark.parametrize("version", [2, 3])
def test_after_an_upgrade_to_uniform_no_file_needs_a_copy(servers, tarn, minio, version):
    server = servers["disk"]
    table = Written(server, "delta-vectors", "id INT, tags ARRAY<STRING>")
    table.sql("INSERT INTO $t SELECT id, array('a') FROM range(3)")
    table.sql("DELETE FROM $t WHERE id = 1")
    table.sql(f"REORG TABLE $t APPLY (UPGRADE UNIFORM (ICEBERG_COMPAT_VERSION = {version}))")
    assert clients.PyIceberg(server, minio).rows(table.short) == [(0, ["a"]), (2, ["a"])]
    theirs = DeltaTable(table.detail["location"])
    assert theirs.metadata().configuration[f"delta.enableIcebergCompatV{version}"] == "true"
    assert "_iceberg/data" not in str(
        [
            t.file.file_path
            for t in clients.PyIceberg(server, minio).load(table.short).scan().plan_files()
        ]
    )


@pytest.mark.parametrize("kind", ["delta", "iceberg3"])
def test_spark_reads_variants(servers, minio, spark, kind):
    table = Written(servers["disk"], kind, "id INT, v VARIANT")
    # Spark searches an object of 32 keys or more by halves.
    wide = json.dumps({f"k{n}": n for n in range(50, 0, -1)})
    texts = ['{"a":[1,"b"]}', "null", wide]
    rows = ", ".join(f"({id}, parse_json('{text}'))" for id, text in enumerate(texts))
    table.sql(f"INSERT INTO $t VALUES {rows}, (3, NULL)")
    table.sql("UPDATE $t SET id = id + 1")
    name = f"delta.`{table.detail['location']}`" if kind == "delta" else "$t"
    engine = clients.Spark(servers["disk"], minio, spark)
    query = f"SELECT to_json(v), try_variant_get(v, '$.k7', 'int') FROM {name} ORDER BY id"
    found, sevens = zip(*engine.run(query, table.short), strict=True)
    assert [*found[:2], found[3]] == [*texts[:2], None]
    assert sevens == (None, None, 7, None)
