"""What a later commit reveals about files that are published already, and about their writers."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from logs import changed, list_of, mapped, protocol, remove, with_ids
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
