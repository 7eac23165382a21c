"""Column bounds: readers must prune files by them, and never a row."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tools.answers import leaves, literal
from tools.readers import Filter

from logs import changed, list_of, remove
from tables import local, numbered

FILES, WANTED = 20, 13
START = dt.datetime(2024, 1, 1, microsecond=1500)


def ordinary_types(ids):
    def column(value, kind=None):
        return pa.array(map(value, ids), kind)

    return pa.table(
        {
            "byte": column(lambda n: n - 20, pa.int8()),
            "short": column(lambda n: n * 100, pa.int16()),
            "int": column(lambda n: -n, pa.int32()),
            "long": column(lambda n: 2**62 + n),
            "float": column(lambda n: n + 0.5, pa.float32()),
            "double": column(lambda n: n / 10),
            "decimal": column(lambda n: Decimal(n - 30) / 100, pa.decimal128(9, 2)),
            "wide": column(lambda n: Decimal(n * 10**20), pa.decimal128(38, 6)),
            "string": column(lambda n: f"key-{n:02}"),
            "url": column(lambda n: f"https://example.com/{n:02}/{'long' * 20}"),
            "date": column(lambda n: START.date() + dt.timedelta(n)),
            "timestamp": column(lambda n: START.replace(tzinfo=dt.UTC) + dt.timedelta(seconds=n)),
            "ntz": column(lambda n: START + dt.timedelta(seconds=n)),
            "struct": column(lambda n: {"id": n, "inner": {"text": f"{n:02}"}}),
        }
    )


def assert_keeps_one_file(view):
    """Deletes the other files, so that a reader that opens one fails."""
    assert len(view.files()) == FILES
    (kept,) = view.tasks(f"int = {-2 * WANTED}")
    for file in set(view.files()) - {kept.file.file_path}:
        local(file).unlink()
    unpruned = {}
    for name, reader in view.readers.items():
        for column, values in leaves(ordinary_types([2 * WANTED])):
            if name == "duckdb" and len(column) > 1:
                continue  # it prunes by top-level columns only, in any Iceberg table
            where = Filter(column, literal(values[0].as_py(), values.type))
            reader.open(view.location)
            try:
                assert reader.count(where) == 1
            except Exception as error:
                unpruned[f"{name}: {where}"] = str(error)[:100]
    assert not unpruned


def test_equality_keeps_one_of_delta_rs_s_twenty_files(table):
    for n in range(FILES):
        table.append(ordinary_types([2 * n, 2 * n + 1]))
    assert_keeps_one_file(table.publish())


def test_equality_keeps_one_file_for_trino(table, trino_reader):
    table.readers = {"trino": trino_reader}
    test_equality_keeps_one_of_delta_rs_s_twenty_files(table)


def test_equality_keeps_one_of_spark_s_twenty_files(spark_table, spark_settings, log):
    """They are known only by a checkpoint's stats_parsed, under physical names."""
    spark_settings({"spark.sql.files.maxRecordsPerFile": 2})
    rows = spark_table.spark.createDataFrame(ordinary_types(range(2 * FILES)))
    rows = rows.withColumn("ntz", rows.ntz.cast("timestamp_ntz"))
    rows.coalesce(1).createOrReplaceTempView("ordinary")
    spark_table.create_as(
        "SELECT * FROM ordinary", columnMapping__mode="name", checkpoint__writeStatsAsJson=False
    )
    spark_table.sql("ALTER TABLE $t SET TBLPROPERTIES ('delta.checkpointInterval' = 1)")
    log.delete_before(1)
    assert_keeps_one_file(spark_table.publish())


def bounded(low, high, nulls=0):
    return {"minValues": {"x": low}, "maxValues": {"x": high}, "nullCount": {"x": nulls}}


PREFIX = "p" * 32
HARD = {
    "floored timestamp": (
        "timestamp",
        pa.array([1, 1999], pa.timestamp("us", "UTC")),
        bounded("1970-01-01T00:00:00.000Z", "1970-01-01T00:00:00.001Z"),
    ),
    "floored timestamp before 1970": (
        "timestamp_ntz",
        pa.array([-1999, -1], pa.timestamp("us")),
        bounded("1969-12-31T23:59:59.998", "1969-12-31T23:59:59.999"),
    ),
    "timestamp with an offset": (
        "timestamp",
        pa.array([0, 10**6], pa.timestamp("us", "UTC")),
        bounded("1970-01-01T05:30:00.000+05:30", "1969-12-31T16:00:01.000-08:00"),
    ),
    "string cut with no suffix": ("string", [PREFIX + "a", PREFIX + "z"], bounded(PREFIX, PREFIX)),
    "string cut by Spark 3.0": ("string", ["a", PREFIX + "😀"], bounded("a", PREFIX + "\ufffd")),
    "string of the last code point": (
        "string",
        ["\U0010ffff" * 33],
        bounded("\U0010ffff" * 32, "\U0010ffff" * 32),
    ),
    "string that ends before the surrogates": (
        "string",
        ["a", "\ud7ff" * 40],
        bounded("a", "\ud7ff" * 32),
    ),
    "float in its shortest digits": (
        "float",
        pa.array([0.5, 1.1], pa.float32()),
        bounded(0.5, 1.1),
    ),
    "long beyond a double": ("long", [2**53 + 1, 2**63 - 1], bounded(2**53 + 1, 2**63 - 1)),
    "decimal rounded to a double": (
        "decimal(22,2)",
        pa.array(map(Decimal, ["-12345678901234567890.12", "12345678901234567890.12"])),
        bounded(-1.2345678901234567e19, 1.2345678901234567e19),
    ),
    "decimal at a byte's edge": (
        "decimal(3,2)",
        [Decimal("-1.29"), Decimal("1.28")],
        bounded(-1.29, 1.28),
    ),
    "no null count": ("long", [1, None], {"minValues": {"x": 1}, "maxValues": {"x": 1}}),
    "no bounds": ("long", [1, 2], {"nullCount": {"x": 0}}),
    "only nulls": ("long", pa.nulls(2, pa.int64()), bounded(None, None, 2)),
    "no record count": ("long", [1, 2], json.dumps(bounded(1, 2))),
    "no statistics": ("long", [1, 2], None),
    "statistics that are not JSON": ("long", [1, 2], '{"numRecords": 2, "minVal'),
    "null count of a list": (list_of("long"), [[None, 1], None, []], {"nullCount": {"x": 1}}),
}


@pytest.mark.parametrize("case", HARD)
def test_bounds_lose_no_row(table, log, case):
    kind, values, stats = HARD[case]
    rows = pa.table({"x": values})
    log.create({"x": kind}, features=["timestampNtz"])
    log.commit(log.add(rows, stats=stats))
    table.publish(expected=rows, probe=True)


def test_a_short_prefix_length(table, log):
    rows = pa.table({"x": ["abcd", "abcz"]})
    log.create({"x": "string"}, properties={"delta.dataSkippingStringPrefixLength": "3"})
    log.commit(log.add(rows, stats=bounded("abc", "abc")))
    table.publish(expected=rows, probe=True)


def test_nan_and_the_two_zeros(table, log):
    log.create({"x": "double"})
    log.commit(
        log.add(pa.table({"x": [1.0, float("nan")]}), stats=bounded(1.0, "NaN")),
        log.add(pa.table({"x": [2.0, float("nan")]}), stats=bounded(2.0, 2.0)),
        log.add(pa.table({"x": [-0.0, 0.0]}), stats=bounded(0.0, -0.0)),
    )
    view = table.sync()
    assert len(view.tasks("x IS NAN")) == 3
    for name, reader in view.readers.items():
        reader.open(view.location)
        assert [reader.count(Filter(("x",), x)) for x in ("1.0", "2.0")] == [1, 1], name
        assert reader.count(Filter(("x",), "0.0")) == 2, name
    if spark := view.readers.get("spark"):
        assert pc.is_nan(spark.extremes(("x",))["high"][0]).as_py()


@pytest.mark.parametrize(
    "stats",
    [
        {**bounded(1, 4, nulls=1), "tightBounds": False},
        {**bounded(2, 3, nulls=0), "tightBounds": True},
    ],
    ids=["wide", "recomputed"],
)
def test_bounds_of_a_file_with_deleted_rows(table, log, stats):
    log.create({"x": "long"}, features=["deletionVectors"])
    log.commit(add := log.add(pa.table({"x": [1, 2, 3, 4, None]})))
    (vector,) = log.vectors([0, 3, 4])
    stats = json.dumps({"numRecords": 5, **stats})
    log.commit(remove(add), changed(add, deletionVector=vector, stats=stats))
    for view in table.publish_in_both_formats(expected=pa.table({"x": [2, 3]}), probe=True):
        (task,) = view.tasks()
        assert task.file.record_count == 5
        x = view.field_id("x")
        assert task.file.lower_bounds.get(x, b"\1")[0] == 1
        assert task.file.upper_bounds.get(x, b"\4")[0] == 4
        assert task.file.null_value_counts.get(x, 1) == 1


def test_a_file_with_no_rows(table, log):
    log.create()
    log.commit(log.add(numbered([])), log.add(numbered([]), stats=None), log.add(numbered([1])))
    table.publish(expected=numbered([1]), probe=True)


def test_timestamps_from_a_zone_whose_offset_had_seconds(spark_table, spark_settings):
    spark_settings({"spark.sql.session.timeZone": "Africa/Monrovia"})  # -00:44:30 until 1972
    spark_table.create_as("SELECT TIMESTAMP'1971-06-01 12:00:00' x")
    spark_settings({"spark.sql.session.timeZone": "UTC"})
    spark_table.publish(probe=True)


def test_extreme_values_as_delta_rs_describes_them(table):
    rows = pa.table(
        {
            "decimal": pa.array([Decimal(1 - 10**38), Decimal(10**38 - 1)], pa.decimal128(38, 0)),
            "fraction": [Decimal("0.123456789012345678"), Decimal("0.123456789012345679")],
            "date": [dt.date.min, dt.date.max],
            "time": [dt.datetime.min, dt.datetime.max],
            "string": ["", "é" * 70 + "z"],
            "control": ['\1"\\', "\x7f\n"],
            "double": [-1.7976931348623157e308, 5e-324],
            "flag": [False, True],
        }
    )
    table.append(rows)
    table.publish(expected=rows, probe=True)
