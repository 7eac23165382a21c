"""Delta's types and Parquet's ways of storing them, as Iceberg readers see them."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from logs import field, list_of, protocol, struct_of
from tables import numbered

NESTED = """SELECT id, array(array(id, NULL), array()) lists, map('k', array(named_struct('a', id)))
    maps, named_struct('s', named_struct('b', X'00ff'), 'l', array('x')) structs FROM range(2)"""


def test_each_type_has_its_iceberg_twin(table):
    kinds = {
        "int": [pa.int8(), pa.int16(), pa.int32()],
        "long": [pa.int64()],
        "float": [pa.float32()],
        "double": [pa.float64()],
        "decimal(25, 3)": [pa.decimal128(25, 3)],
        "string": [pa.string(), pa.large_string()],
        "boolean": [pa.bool_()],
        "timestamptz": [pa.timestamp("us", "UTC")],
        "timestamp": [pa.timestamp("us")],
    }
    pairs = [(twin, kind) for twin, group in kinds.items() for kind in group]
    rows = pa.table({f"c{n}": pa.array([1, None]).cast(kind) for n, (_, kind) in enumerate(pairs)})
    table.append(rows)
    view = table.publish(expected=rows)
    assert [str(f.field_type) for f in view.iceberg.schema().fields] == [twin for twin, _ in pairs]
    assert view.tasks()[0].file.lower_bounds[view.field_id("c0")] == b"\1\0\0\0"


def test_nested_types_from_spark(spark_table):
    spark_table.create_as(NESTED)
    spark_table.publish()


def test_a_map_from_delta_rs(table):
    rows = pa.table({"m": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int64()))})
    table.append(rows)
    view = table.sync()
    view.assert_reads(rows, excused=view.warned_of)


def test_two_level_lists_are_read_or_warned_of(spark_table, spark_settings):
    spark_settings({"spark.sql.parquet.writeLegacyFormat": True})
    spark_table.create_as("SELECT id, array(id, 7) l, map(id, 'v') m, 1.5BD d FROM range(2)")
    view = spark_table.sync()
    view.assert_reads(spark_table.rows(), excused=view.warned_of)


def test_lists_whose_elements_are_called_item(table, log):
    """As PyArrow wrote them until version 13, for pandas and for delta-rs."""
    rows = pa.table({"l": [[1, None], None], "nested": [[[{"a": 2}]], []]})
    log.create({"l": list_of("long"), "nested": list_of(list_of(struct_of(field("a", "long"))))})
    log.commit(log.add(rows, use_compliant_nested_type=False))
    table.sync().assert_reads(rows)


def test_int96_timestamps_need_no_copy(table, log):
    times = [dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(2024, 1, 1, microsecond=1)]
    rows = pa.table({"t": pa.array(times, pa.timestamp("us", "UTC"))})
    log.create({"t": "timestamp"})
    log.commit(log.add(rows, use_deprecated_int96_timestamps=True))
    table.publish(expected=rows, probe=True)

    view = table.sync("--format-version", 3)
    view.assert_reads(rows, excused=view.warned_of)


def test_spark_s_timestamps_for_the_ends_of_time(spark_table):
    """Slowly changing dimensions end in 9999, which nanoseconds cannot hold."""
    spark_table.create_as(
        "SELECT TIMESTAMP'9999-12-31 23:59:59' t UNION SELECT TIMESTAMP'0001-01-01'"
    )
    spark_table.sync().assert_reads(spark_table.rows(), probe=True)


@pytest.mark.parametrize("stored_as", ["INT96", "TIMESTAMP_MICROS"])
def test_the_legacy_calendar(spark_table, spark_settings, stored_as):
    spark_settings(
        {
            "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
            "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
            "spark.sql.parquet.outputTimestampType": stored_as,
        }
    )
    spark_table.create_as("SELECT DATE'2024-01-01' d, TIMESTAMP'2024-01-01 12:00:00' t")
    spark_table.publish()
    spark_table.sql("INSERT INTO $t SELECT DATE'1000-01-01', TIMESTAMP'1000-01-01 12:00:00'")
    spark_table.publish(copies=1, probe=True)


STORED = {
    "nanoseconds": ("timestamp", pa.timestamp("us", "UTC"), pa.timestamp("ns", "UTC"), {}),
    "a timestamp with no zone": ("timestamp", pa.timestamp("us", "UTC"), pa.timestamp("us"), {}),
    "a local time with a zone": (
        "timestamp_ntz",
        pa.timestamp("us"),
        pa.timestamp("us", "UTC"),
        {},
    ),
    "a local time as INT96": (
        "timestamp_ntz",
        pa.timestamp("us"),
        pa.timestamp("us"),
        {"use_deprecated_int96_timestamps": True},
    ),
    "an unsigned integer": ("integer", pa.int32(), pa.uint16(), {}),
    "an unsigned integer of 32 bits": ("long", pa.int64(), pa.uint32(), {}),
    "a decimal as an integer": (
        "decimal(18,2)",
        pa.decimal128(18, 2),
        pa.decimal128(18, 2),
        {"store_decimal_as_integer": True},
    ),
    "a string with no annotation": ("string", pa.string(), pa.binary(), {}),
    "version 2 pages": ("boolean", pa.bool_(), pa.bool_(), {"data_page_version": "2.0"}),
    "delta encoding": (
        "long",
        pa.int64(),
        pa.int64(),
        {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"},
    ),
}


@pytest.mark.parametrize("case", STORED)
def test_how_other_writers_store_a_type(table, log, case):
    """Tarn may copy such a file, or warn of a reader that throws on it."""
    kind, logical, physical, options = STORED[case]
    values = pa.array([0, 7, None], pa.int32() if "decimal" in kind else pa.int64()).cast(logical)
    log.create({"x": kind}, features=["timestampNtz"])
    log.commit(log.add(pa.table({"x": values.cast(physical)}), **options))
    view = table.sync()
    view.assert_reads(pa.table({"x": values}), probe=True, excused=view.warned_of)


def test_widening_that_iceberg_has_keeps_files_and_history(spark_table):
    spark_table.create_as(
        "SELECT 1Y b, 2 i, 0.1F f, 1.25BD d, array(3) l, 4 p",
        "PARTITIONED BY (p)",
        enableTypeWidening=True,
    )
    before = spark_table.rows()
    spark_table.sync()
    spark_table.sql(
        "ALTER TABLE $t ALTER COLUMN b TYPE INT, i TYPE BIGINT, f TYPE DOUBLE,"
        " d TYPE DECIMAL(30, 2), l.element TYPE BIGINT",
        "INSERT INTO $t SELECT 1000, 5000000000, 0.3D, 1e20BD, array(5000000000), 5",
    )
    view, _ = spark_table.publish_in_both_formats(probe=True)
    view.assert_reads(before, version=0)

    spark_table.sql("ALTER TABLE $t ALTER COLUMN p TYPE BIGINT", "UPDATE $t SET p = i WHERE p = 5")
    spark_table.publish()


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        ("integer", "double", pa.array([7], pa.int32()), [7.0]),
        ("long", "decimal(22,2)", [-7], [Decimal("-7.00")]),
        ("decimal(2,1)", "decimal(5,3)", [Decimal("1.5")], [Decimal("1.500")]),
        ("date", "timestamp_ntz", [dt.date(2024, 1, 2)], [dt.datetime(2024, 1, 2)]),
    ],
)
def test_widening_that_iceberg_lacks_copies_the_old_files(table, log, old, new, before, after):
    rows = pa.table({"x": before})
    value = str(rows["x"][0])
    bound = {"x": value if old == "date" else json.loads(value)}
    log.create({"x": old, "p": old}, ["p"], features=["typeWidening", "timestampNtz"])
    log.commit(log.add(rows, {"p": value}, {"minValues": bound, "maxValues": bound}))
    table.sync()
    change = {"delta.typeChanges": [{"fromType": old, "toType": new}]}
    log.commit(log.metadata([field("x", new, **change), field("p", new, **change)], ["p"]))
    expected = pa.table({"x": after, "p": after})
    view = table.publish(expected=expected, copies=1, probe=True)
    assert "history" in view.warnings
    assert list(view.snapshots) == [2]
    table.sync("--format-version", 3, "--output", f"{table.url}-3").assert_reads(
        expected, probe=True
    )


def test_variant_needs_format_3(spark_table, spark):
    spark_table.create_as("""SELECT 1 id, parse_json('{"a": [1, "b"]}') v""")
    assert "--format-version 3" in spark_table.refusal("--format-version", 2)
    view = spark_table.sync()
    assert (view.report["format_version"], view.report["copied_files"]) == (3, 0)
    frame = spark.read.format("iceberg").load(view.location)
    assert frame.selectExpr("to_json(v)").first()[0] == '{"a":[1,"b"]}'
    duckdb = spark_table.readers["duckdb"]
    duckdb.open(view.location)
    assert json.loads(duckdb.query("v::JSON")[0][0].as_py()) == {"a": [1, "b"]}


def test_shredded_and_nested_variants(spark_table, spark_settings, spark):
    spark_settings({"spark.sql.variant.inferShreddingSchema": True})
    spark_table.create_as(
        """SELECT id, parse_json('{"a": ' || id || '}') v, named_struct('v', parse_json('7')) s
        FROM range(3)""",
        enableVariantShredding=True,
        enableDeletionVectors=True,
    )
    (file,) = spark_table.path.glob("*.parquet")
    assert "typed_value" in str(pq.read_schema(file))
    spark_table.sql("DELETE FROM $t WHERE id = 1")
    frame = spark.read.format("iceberg").load(spark_table.sync().location)
    rows = frame.selectExpr("to_json(v)", "to_json(s.v)").collect()
    assert sorted(map(tuple, rows)) == [('{"a":0}', "7"), ('{"a":2}', "7")]


def test_a_collation_is_lost_with_a_warning(table, log):
    collated = field("x", "string", __COLLATIONS={"x": "spark.UTF8_LCASE"})
    log.commit(protocol(writer_only=["collations"]), log.metadata([collated]))
    bounds = {"minValues": {"x": "a"}, "maxValues": {"x": "B"}}
    rows = pa.table({"x": ["a", "B"]})
    log.commit(log.add(rows, stats={"statsWithCollation": {"spark.UTF8_LCASE.75": bounds}}))
    assert "collation" in table.publish(expected=rows, probe=True).warnings


def test_a_void_column_is_left_out_of_format_2(table, log):
    log.create(
        {"id": "long", "nothing": "void", "s": struct_of(field("a", "long"), field("v", "void"))}
    )
    rows = pa.table({"id": [1], "s": [{"a": 2}]})
    log.commit(log.add(rows))
    assert "nothing" in table.publish(expected=rows).warnings
    fields = table.sync("--format-version", 3, "--output", f"{table.url}-3").iceberg.schema().fields
    assert str(fields[1].field_type) == "unknown"


def test_a_column_is_required_only_while_every_file_has_it(table, log):
    log.create([field("id", "long", nullable=False)])
    log.commit(log.add(pa.table({"id": [1]})))
    assert table.publish(expected=pa.table({"id": [1]})).iceberg.schema().fields[0].required

    log.commit(log.metadata([field("id", "long", False), field("late", "long", False)]))
    log.commit(log.add(pa.table({"id": [2], "late": [3]})))
    table.publish_in_both_formats(expected=pa.table({"id": [1, 2], "late": [None, 3]}))


def test_defaults_affect_writes_only_and_comments_carry_over(spark_table):
    spark_table.create(
        "id BIGINT COMMENT 'the key', code CHAR(3), name VARCHAR(9)",
        feature__allowColumnDefaults="supported",
    )
    spark_table.sql(
        "INSERT INTO $t VALUES (1, 'abc', 'x')",
        "ALTER TABLE $t ADD COLUMN late INT",
        "ALTER TABLE $t ALTER COLUMN late SET DEFAULT 7",
        "INSERT INTO $t (id) VALUES (2)",
    )
    for view in spark_table.publish_in_both_formats():
        assert view.iceberg.scan("id = 1").to_arrow()["late"].to_pylist() == [None]
        assert view.iceberg.schema().fields[0].doc == "the key"


def test_a_user_defined_type_is_its_sql_type(table, log):
    kind = {"type": "udt", "class": "example.Id", "pyClass": None, "sqlType": "long"}
    log.create({"id": kind, "text": "string", "part": "integer"})
    log.commit(log.add(numbered([1])))
    table.publish(expected=numbered([1]))


def test_a_thousand_columns(table):
    rows = pa.table({f"a_column_with_a_long_name_{n}": [n] for n in range(1000)})
    table.append(rows)
    table.publish(expected=rows)
