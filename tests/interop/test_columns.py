"""Column identity: field ids, name mapping, and schemas that change."""

import pyarrow as pa
import pytest

from logs import field, mapped, struct_of, with_ids
from tables import numbered, numbered_query


def mapping(mode, highest):
    return {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": str(highest)}


@pytest.mark.parametrize("mode", ["name", "id"])
def test_rename_drop_and_add_again(spark_table, log, mode):
    spark_table.create_as(
        "SELECT 1 a, 2 b, named_struct('x', 3, 'y', 4) s, 5 p",
        "PARTITIONED BY (p)",
        columnMapping__mode=mode,
    )
    view = spark_table.publish_each(
        "ALTER TABLE $t DROP COLUMNS (a, s.x)",
        "ALTER TABLE $t RENAME COLUMN b TO a",
        "ALTER TABLE $t RENAME COLUMN p TO `the part`",
        "ALTER TABLE $t ADD COLUMNS (b INT FIRST, s.x INT)",
        "RESTORE $t TO VERSION AS OF 0",
    )
    assert list(view.snapshots) == list(range(6))
    assert [view.field_id(name) for name in ("a", "b", "s.x", "s.y", "p")] == [1, 2, 4, 5, 6]
    assert view.iceberg.metadata.last_column_id >= 8


def test_mapping_turned_on_later(spark_table):
    spark_table.create_as("SELECT 1 a, named_struct('x', 2) s, 3 b")
    spark_table.publish_each(
        "ALTER TABLE $t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
        "ALTER TABLE $t RENAME COLUMN a TO c",
        "ALTER TABLE $t RENAME COLUMN b TO a",
        "ALTER TABLE $t ADD COLUMN b INT",
        "INSERT INTO $t SELECT 4, named_struct('x', 5), 6, 7",
    )
    spark_table.publish_in_both_formats()


def test_mapping_turned_off_again(spark_table):
    spark_table.create_numbered(3, columnMapping__mode="name")
    spark_table.publish_each(
        "ALTER TABLE $t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'none')"
    )


def test_iceberg_compat_gives_lists_ids_so_nothing_is_copied(spark_table):
    spark_table.create_as(
        "SELECT array(1) l, map('k', 2) m, 3 p", "PARTITIONED BY (p)", enableIcebergCompatV2=True
    )
    spark_table.publish()


def test_ids_last_when_a_nested_field_is_added(table):
    table.append(pa.table({"s": [{"a": 1}], "l": [[{"a": 2}]], "z": [3]}))
    before = table.publish()
    rows = pa.table({"s": [{"a": 4, "b": 5}], "l": [[{"a": 6, "b": 7}]], "z": [8]})
    table.append(rows, schema_mode="merge")
    after = table.publish()
    names = ["s.a", "l.element", "l.element.a", "z"]
    assert list(map(after.field_id, names)) == list(map(before.field_id, names))
    after.assert_reads(table.rows(0), version=0)


def test_a_file_s_columns_may_come_in_any_order_or_be_absent(table, log):
    log.create({"a": "long", "s": struct_of(field("x", "long"), field("y", "long")), "b": "long"})
    log.commit(
        log.add(pa.table({"b": [1], "s": [{"y": 2, "x": 3}], "a": [4]})),
        log.add(pa.table({"b": [5]})),
    )
    expected = pa.table({"a": [4, None], "s": [{"x": 3, "y": 2}, None], "b": [1, 5]})
    table.publish(expected=expected, probe=True)


def test_a_file_s_columns_may_differ_in_case(table, log):
    log.create({"Id": "long", "S": struct_of(field("X", "long"))})
    log.commit(log.add(pa.table({"Id": [1], "S": [{"X": 2}]})))
    table.sync()
    log.commit(log.add(pa.table({"id": [3], "s": [{"x": 4}]})))
    table.sync().assert_reads(pa.table({"Id": [1, 3], "S": [{"X": 2}, {"X": 4}]}), probe=True)


def test_a_file_may_have_columns_that_the_table_lacks(table, log):
    log.create()
    hidden = ["_change_type", "__is_cdc", "left over"]
    rows = numbered([1])
    for name in hidden:
        rows = rows.append_column(name, [["x"]])
    log.commit(log.add(rows))
    table.publish(expected=numbered([1]))


def test_change_feed_and_row_tracking_hide_columns_in_files(spark_table):
    spark_table.create_numbered(4, enableChangeDataFeed=True, enableRowTracking=True)
    spark_table.sql("UPDATE $t SET text = 'new' WHERE id = 1")
    spark_table.publish_in_both_formats()


def test_mode_id_finds_a_column_whatever_its_name(table, log):
    fields = [mapped("a", "long", 1, "col-a"), mapped("b", "long", 2, "col-b")]
    log.create(fields, properties=mapping("id", 2), features=["columnMapping"])
    log.commit(log.add(with_ids(pa.table({"col-a": [20], "other": [10]}), 2, 1)))
    table.publish(expected=pa.table({"a": [10], "b": [20]}), probe=True)


@pytest.mark.parametrize("ids", [None, (2, 1)], ids=["no ids", "other ids"])
def test_mode_name_finds_a_column_whatever_its_id(table, log, ids):
    fields = [mapped("a", "long", 1, "b"), mapped("b", "long", 2, "a")]
    log.create(fields, properties=mapping("name", 2), features=["columnMapping"])
    rows = pa.table({"b": [10], "a": [20]})
    log.commit(log.add(with_ids(rows, *ids) if ids else rows))
    table.sync().assert_reads(pa.table({"a": [10], "b": [20]}), probe=True)


def test_overwriting_the_schema(stored_table):
    stored_table.append(numbered(range(3)), partition_by=["part"])
    stored_table.sync()
    same_types = numbered(range(3, 6)).drop_columns("text").append_column("new", [[1, 2, 3]])
    stored_table.overwrite(same_types, schema_mode="overwrite", partition_by=["new"])
    view = stored_table.publish(probe=True)
    assert [part.name for part in view.iceberg.spec().fields] == ["new"]
    view.assert_reads(numbered(range(3)), version=0)

    other_types = pa.table({"id": ["a"], "part": [{"x": 1}], "text": [1.5]})
    stored_table.overwrite(other_types, schema_mode="overwrite", partition_by=[])
    view = stored_table.publish()
    assert "history" in view.warnings
    assert list(view.snapshots) == [2]


@pytest.mark.parametrize("mode", ["none", "name"])
def test_replace_table(spark_table, mode):
    spark_table.create_numbered(3, "PARTITIONED BY (part)", columnMapping__mode=mode)
    replace = f"REPLACE TABLE $t USING delta TBLPROPERTIES ('delta.columnMapping.mode' = '{mode}')"
    spark_table.publish_each(
        f"{replace} AS {numbered_query(3, 5)}",
        f"{replace} PARTITIONED BY (id) AS SELECT 1.5D text, 'a' id",
    )
