"""Partition values: their encodings, nulls and time zones, and pruning by them."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

from tables import DOUBLE_PARTITION, numbered

NOON = dt.datetime(2024, 7, 1, 12)
UTC_MICROS = pa.timestamp("us", "UTC")


def partitioned(log, kind, texts, name="p", properties=None):
    """One row for each text, in a file whose folder names another value."""
    log.create({"id": "long", name: kind}, [name], properties, ["timestampNtz"])
    rows = (pa.table({"id": [n]}) for n in range(len(texts)))
    log.commit(
        *(
            log.add(row, {} if text is ... else {name: text}, name=f"p=7/{n}.parquet")
            for n, (row, text) in enumerate(zip(rows, texts, strict=True))
        )
    )


def expect(values, kind=None, name="p"):
    return pa.table({"id": range(len(values)), name: pa.array(values, kind)})


ENCODINGS = {
    "string": {"a": "a", " a ": " a ", "null": "null", "a%20b": "a%20b", "☃": "☃"},
    "boolean": {"true": True, "false": False},
    "byte": {"-128": -128, "127": 127},
    "long": {"-9223372036854775808": -(2**63), "9223372036854775807": 2**63 - 1},
    "double": {"1.0E10": 1e10, "-2.5e-3": -0.0025, "0.1": 0.1, "3": 3.0},
    "decimal(38,2)": {"5": Decimal(5), "-1.28": Decimal("-1.28"), "1E+30": Decimal(10**30)},
    "date": {"0001-01-01": dt.date.min, "1969-12-31": dt.date(1969, 12, 31)},
    "timestamp_ntz": {
        "2024-07-01 12:00:00": NOON,
        "1969-12-31 23:59:59.999999": dt.datetime(1969, 12, 31, 23, 59, 59, 999999),
    },
    "timestamp": {"2024-07-01T12:00:00.000001Z": NOON.replace(microsecond=1, tzinfo=dt.UTC)},
    "binary": {"ab": b"ab", "\u0001\u0002": b"\x01\x02"},
}


@pytest.mark.parametrize("kind", ENCODINGS)
def test_values_come_from_the_log(table, log, kind):
    nulls = [None, "", ...]  # the last is a missing key
    partitioned(log, kind, [*ENCODINGS[kind], *nulls])
    expected = expect([*ENCODINGS[kind].values(), None, None, None])
    table.publish(expected=expected, probe=True, excused=DOUBLE_PARTITION * (kind == "double"))


def test_floats_that_are_not_finite(table, log):
    partitioned(log, "float", ["NaN", "Infinity", "-Infinity", "1.5"])
    view = table.publish(expected=expect([float(x) for x in ("nan", "inf", "-inf", "1.5")]))
    assert len(view.tasks("p = 1.5")) == len(view.tasks("p IS NAN")) == 1


def test_hive_s_spelling_of_null_is_a_string_like_any_other(table, log):
    partitioned(log, "string", ["__HIVE_DEFAULT_PARTITION__"])
    table.publish(expected=expect(["__HIVE_DEFAULT_PARTITION__"]), probe=True)


def test_a_year_of_five_digits(table, log):
    partitioned(log, "date", ["+10000-01-01"])
    (task,) = table.sync().tasks()
    assert task.file.partition[0] == (dt.date.max - dt.date(1970, 1, 1)).days + 1


@pytest.mark.parametrize("name", ["1st day", "région-€"])
def test_a_name_that_avro_forbids(table, log, name):
    partitioned(log, "integer", ["1", "2"], name)
    table.publish(expected=expect([1, 2], name=name), probe=True)


@pytest.mark.parametrize(
    ("flags", "properties", "hours"),
    [
        ((), {}, 0),
        (("--partition-time-zone", "America/New_York"), {}, 4),
        ((), {"tarn.partitionTimeZone": "Asia/Tokyo"}, -9),
    ],
)
def test_a_timestamp_that_names_no_zone(table, log, flags, properties, hours):
    partitioned(log, "timestamp", [str(NOON), f"{NOON.isoformat()}Z"], properties=properties)
    expected = expect([NOON + dt.timedelta(hours=hours), NOON], UTC_MICROS)
    view = table.publish(*flags, expected=expected)
    assert ("time-zone" in view.warnings or "TimeZone" in view.warnings) == (hours == 0)


def test_correcting_the_zone_corrects_files_that_are_already_published(table, log):
    partitioned(log, "timestamp", [str(NOON)])
    table.sync()
    expected = expect([NOON - dt.timedelta(hours=9)], UTC_MICROS)
    table.publish("--partition-time-zone", "Asia/Tokyo", expected=expected)
    table.publish(expected=expected)


def test_timestamp_ntz_is_never_shifted(table, log):
    partitioned(log, "timestamp_ntz", [str(NOON)])
    table.publish("--partition-time-zone", "Asia/Tokyo", expected=expect([NOON]))


def test_every_type_as_delta_rs_writes_it(stored_table):
    columns = {
        "s": ["a/b c:d%e=f", None],
        "b": [True, None],
        "i": pa.array([-1, None], pa.int16()),
        "f": pa.array([0.1, None], pa.float32()),
        "n": [Decimal("12.50"), None],
        "d": [NOON.date(), None],
        "t": [NOON.replace(microsecond=7, tzinfo=dt.UTC), None],
        "ntz": [NOON, None],
        "bin": [b"\x00\xffa", None],
    }
    rows = pa.table({"id": [0, 1], **columns})
    stored_table.append(rows, partition_by=list(columns))
    stored_table.publish(expected=rows)


def test_every_type_as_spark_writes_it(spark_table, spark_settings):
    spark_settings({"spark.sql.session.timeZone": "Asia/Kolkata"})
    values = {
        "s": "'a/b c:d%e=f#g?h'",
        "f": "0.1F",
        "x": "1e-7D",
        "n": "-0.00000001BD",
        "d": "DATE'1500-02-28'",
        "t": "TIMESTAMP'2024-07-01 12:00:00.000007'",
        "ntz": "TIMESTAMP_NTZ'2024-07-01 12:00:00'",
        "bin": "X'6162'",
    }
    select = ", ".join(f"if(id = 0, {value}, NULL) {name}" for name, value in values.items())
    spark_table.create_as(
        f"SELECT {select}, id FROM range(2)",
        f"PARTITIONED BY ({', '.join(values)})",
        columnMapping__mode="name",
    )
    spark_table.publish(excused=DOUBLE_PARTITION)


def test_the_log_s_value_wins_over_a_column_in_the_file(table, log):
    log.create(partition_by=["part"])
    stale = numbered([1]).set_column(2, "part", pa.array([None], pa.int32()))
    log.commit(log.add(stale, {"part": "1"}), log.add(numbered([2]), {"part": "2"}))
    table.sync().assert_reads(numbered([1, 2]), probe=True)


def test_summaries_let_readers_skip_manifests(table, log):
    partitioned(log, "integer", ["-5", "3", None])
    table.sync()
    log.commit(log.add(pa.table({"id": [3]}), {"p": "100"}))
    view = table.publish(expected=expect([-5, 3, None, 100]), probe=True)
    for manifest in view.iceberg.current_snapshot().manifests(view.iceberg.io):
        values = [e.data_file.partition[0] for e in manifest.fetch_manifest_entry(view.iceberg.io)]
        known = sorted(value for value in values if value is not None)
        (summary,) = manifest.partitions
        ends = [summary.lower_bound, summary.upper_bound]
        assert [int.from_bytes(end, "little", signed=True) for end in ends] == [known[0], known[-1]]
        assert summary.contains_null == (None in values)
