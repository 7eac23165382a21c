"""What a later commit reveals about files that are published already, and about their writers."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from logs import changed, field, list_of, mapped, protocol, remove, with_ids
from tables import numbered


def test_restore_brings_back_a_column_that_a_copy_left_out(table, log):
    kept, dropped = mapped("a", list_of("long"), 1, "ca"), mapped("b", "long", 2, "cb")
    properties = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "2"}
    log.create([kept, dropped], properties=properties, features=["columnMapping"])
    log.commit(log.add(with_ids(pa.table({"ca": [[1]], "cb": [7]}), 1, 2)))
    log.commit(log.metadata([kept], properties=properties))
    table.publish(expected=pa.table({"a": [[1]]}), copies=1)
    log.commit(log.metadata([kept, dropped], properties=properties))
    table.publish(expected=pa.table({"a": [[1]], "b": [7]}), copies=1)


def test_a_new_column_is_one_that_a_copied_file_had_all_along(table, log):
    rows = pa.table({"a": [1], "b": [7]})
    log.create({"a": "long"})
    log.commit(log.add(with_ids(rows, 77, 78)))
    table.publish(expected=rows.select(["a"]), copies=1)
    log.commit(log.metadata({"a": "long", "b": "long"}))
    table.publish(expected=rows, copies=1)


def test_computing_statistics_cures_int96_as_the_warning_says(table, log):
    rows = pa.table({"t": [datetime(9999, 12, 31, tzinfo=UTC)]})
    log.create({"t": "timestamp"})
    log.commit(add := log.add(rows, use_deprecated_int96_timestamps=True))
    assert "compute Delta's statistics" in table.sync().warnings
    bounds = {"t": "9999-12-31T00:00:00.000Z"}
    stats = json.dumps({"numRecords": 1, "minValues": bounds, "maxValues": bounds})
    log.commit(changed(add, dataChange=False, stats=stats))
    view = table.publish(expected=rows, copies=1)
    assert "compute Delta's statistics" not in view.warnings
    assert view.snapshots[2].summary.operation.value == "replace"


def test_a_sync_that_is_refused_still_deletes_the_copies_of_vacuumed_files(table, log):
    log.create({"a": "long"})
    log.commit(add := log.add(with_ids(pa.table({"a": [1]}), 77)))
    table.sync()
    log.commit(remove(add))
    table.sync()
    assert table.own_files("data/*.parquet")
    (table.path / add["add"]["path"]).unlink()
    log.commit(protocol("teleportation"))
    table.refusal()
    assert not table.own_files("data/*")


def test_view_types_are_warned_of_while_a_file_has_them(table):
    table.append(numbered([0, 1]))
    table.append(numbered([2]))
    assert not table.sync().warnings
    table.delta().update({"id": "id + 10"}, predicate="id = 0")
    table.append(numbered([3]))
    assert "string_view" in table.sync().warnings
    assert "string_view" in table.sync("--output", f"{table.url}-afresh").warnings
    table.overwrite(numbered([4]))
    assert not table.publish().warnings


@pytest.mark.parametrize(
    ("options", "vectorised"),
    [
        ({"data_page_version": "1.0"}, None),
        ({"data_page_version": "2.0"}, "false"),
        (
            {
                "data_page_version": "1.0",
                "use_dictionary": False,
                "column_encoding": {"s": "DELTA_BYTE_ARRAY"},
            },
            "false",
        ),
    ],
)
def test_version_2_encodings_turn_spark_s_vectorised_reader_off(table, log, options, vectorised):
    rows = pa.table({"b": [True, False, None], "s": ["x", "xy", None]})
    log.create({"b": "boolean", "s": "string"})
    log.commit(log.add(rows, **options))
    view = table.publish(expected=rows)
    assert view.iceberg.properties.get("read.parquet.vectorization.enabled") == vectorised


def test_a_column_named_as_a_metadata_column_is_warned_of(table, log):
    log.create({"id": "long", "_pos": "long"})
    assert "rename _pos" in table.sync().warnings


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_column_whose_name_changes_case_is_the_same_column(table, log, rewritten):
    log.create({"id": "long", "a": "long"})
    log.commit(first := log.add(before := pa.table({"id": [1], "a": [2]})))
    field_id = table.sync().field_id("a")
    after = pa.table({"id": [1, 5], "A": [2, 6]})
    files = [remove(first), log.add(after)] if rewritten else [log.add(after.slice(1))]
    log.commit(log.metadata({"id": "long", "A": "long"}), *files)
    view = table.publish(expected=after, probe=True)
    assert view.field_id("A") == field_id
    view.assert_reads(before, version=1)


def test_not_null_is_no_promise_once_a_file_has_a_null(table, log):
    log.create([field(name, "string", nullable=False) for name in "abp"], ["p"])
    log.commit(log.add(pa.table({"a": ["x"], "b": ["x"]}), {"p": "x"}))
    assert all(column.required for column in table.sync().iceberg.schema().fields)
    log.commit(log.add(pa.table({"a": ["y", "z"], "b": ["y", None]}), {"p": ""}))
    rows = pa.table({"a": ["x", "y", "z"], "b": ["x", "y", None], "p": ["x", None, None]})
    view = table.publish(expected=rows, probe=True)
    assert [column.name for column in view.iceberg.schema().fields if column.required] == ["a"]


@pytest.mark.parametrize(("zone", "hour", "versions"), [("UTC", 12, {1, 2}), ("+02:00", 10, {2})])
def test_no_snapshot_keeps_a_time_zone_that_was_corrected(table, log, zone, hour, versions):
    log.create({"id": "long", "t": "timestamp"}, ["t"])
    log.commit(log.add(pa.table({"id": [1]}), {"t": "2024-01-01 12:00:00"}))
    table.sync()
    log.commit({"commitInfo": {}})
    view = table.sync("--partition-time-zone", zone)
    assert "name no time zone" not in view.warnings
    assert set(view.snapshots) == versions
    rows = pa.table({"id": [1], "t": [datetime(2024, 1, 1, hour, tzinfo=UTC)]})
    for version in versions:
        view.assert_reads(rows, version)
