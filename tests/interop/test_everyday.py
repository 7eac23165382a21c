"""Tables as data frames, pipelines and people leave them."""

import datetime as dt

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import ColumnProperties, WriterProperties

from tables import STRING_VIEW, numbered, numbered_query


def test_a_pandas_frame(table):
    times = pd.to_datetime(["2024-03-31 01:59:59.123456", None, "1969-07-20 20:17:40.000001"])
    frame = pd.DataFrame(
        {
            "naive": times,
            "paris": times.tz_localize("Europe/Paris"),
            "seconds": times.floor("s").as_unit("s"),
            "category": pd.Categorical(["b", None, "a"]),
            "count": pd.array([1, None, 3], "UInt8"),
            "big": pd.array([1, None, 2**40], "UInt64"),
            "ratio": [0.5, float("nan"), 2.0],
        },
        index=[7, 8, 10],
    )
    table.append(frame)
    table.publish(probe=True)


ARROW_TYPES = {
    "embedding": pa.array([[0.5, 1.0], None], pa.list_(pa.float32(), 2)),
    "large list": pa.array([["a", None], []], pa.large_list(pa.large_string())),
    "fixed bytes": pa.array([b"ab", None], pa.binary(2)),
    "string view": pa.array(["a", None], pa.string_view()),
    "date in milliseconds": pa.array([dt.date(2024, 1, 2), None], pa.date64()),
    "only_nulls": pa.nulls(2),
    "required members": pa.array([{"a": 1}, None], pa.struct([pa.field("a", pa.int64(), False)])),
    "required elements": pa.array([[1], None], pa.list_(pa.field("item", pa.int64(), False))),
    "times in a list": pa.array([[{"t": 1}], []], pa.list_(pa.struct({"t": pa.timestamp("ms")}))),
}
# PyIceberg takes a required member as never null, even in a struct that is null.
FILTER_FAULTS = {"string view": STRING_VIEW, "required members": ["pyiceberg"]}


@pytest.mark.parametrize("case", ARROW_TYPES)
def test_an_arrow_type_that_delta_lacks(table, case):
    table.append(pa.table({"id": [1, 2], "x": ARROW_TYPES[case]}))
    expected = table.rows().drop_columns(["x"] if case == "only_nulls" else [])
    view = table.sync()
    view.assert_reads(expected, excused=view.warned_of)
    view.assert_reads(expected, probe=True, excused=view.warned_of + FILTER_FAULTS.get(case, []))


NAMES = ["Order ID", "price ($)", "größe", "1st", "select", "a-b", "a.b"]
# Readers add columns with these names, or find them in delete files.
RESERVED = ["_file", "_pos", "_partition", "filename", "file_row_number", "file_path", "pos"]


@pytest.mark.parametrize("name", NAMES + RESERVED)
def test_an_awkward_column_name(table, log, name):
    log.create({"id": "long", name: "long"}, features=["deletionVectors"])
    rows = pa.table({"id": [0, 1, 2], name: [7, 8, 9]})
    log.commit(add := log.add(rows))
    log.delete_rows(add, [1])
    view = table.sync()
    view.assert_reads(rows.take([0, 2]), probe="." not in name, excused=view.warned_of)


def test_names_that_only_column_mapping_allows(spark_table):
    spark_table.create_as(
        "SELECT 1 `a b`, 2 `a,b;{}`, named_struct('x y', 3) `s=t`, 'v' `p q`",
        "PARTITIONED BY (`p q`)",
        columnMapping__mode="name",
    )
    spark_table.publish(probe=True)
    spark_table.publish_each("ALTER TABLE $t RENAME COLUMN `a b` TO A")


def test_a_folder_above_the_table_that_looks_like_a_partition(new_table):
    table = new_table("id=99/part=99/t")
    table.append(numbered(range(3)), partition_by=["part"])
    table.publish(probe=True)


def test_partition_values_that_are_special_in_a_url_or_a_pattern(stored_table):
    values = ["*", "a?", "[ab]", "a#b", "100%", "a+b c", "..", "_hidden", "a\\b", "{a,b}", "a\nb"]
    rows = pa.table({"id": range(len(values)), "p": values})
    stored_table.append(rows, partition_by=["p"])
    stored_table.publish(expected=rows, probe=True)


def test_a_table_reached_through_a_link_is_one_table(table, tarn):
    table.append(numbered([1]))
    first = table.sync()
    (link := table.path.with_name("link")).symlink_to(table.path)
    table.append(numbered([2]))
    tarn.sync(link)
    view = table.publish()
    assert view.iceberg.metadata.table_uuid == first.iceberg.metadata.table_uuid
    assert list(view.snapshots) == [0, 1]


@pytest.mark.parametrize("codec", ["UNCOMPRESSED", "GZIP", "LZ4_RAW", "ZSTD"])
def test_delta_rs_s_writer_settings(table, codec):
    """The first row group is all null, so it has no bounds to add to the file's."""
    rows = pa.table({"x": [None, None, 5, 1], "text": [None, None, "é" * 40, "z" * 70]})
    settings = WriterProperties(
        compression=codec,
        max_row_group_size=2,
        statistics_truncate_length=4,
        column_properties={"x": ColumnProperties(dictionary_enabled=False)},
    )
    table.append(rows, writer_properties=settings)
    lacks_the_codec = ["trino"] if codec == "LZ4_RAW" else []
    table.publish(expected=rows, probe=True, excused=lacks_the_codec)


def test_change_feed_from_delta_rs(table):
    table.append(numbered(range(6)), configuration={"delta.enableChangeDataFeed": "true"})
    table.sync()
    table.delta().update({"part": "7"}, predicate="id = 1")
    merge = table.delta().merge(numbered([2, 9]), "s.id = t.id", "s", "t")
    merge.when_matched_delete().when_not_matched_insert_all().execute()
    table.publish(probe=True, excused=STRING_VIEW)
    table.publish()


def test_a_table_that_is_emptied_and_filled_again(table):
    table.append(numbered(range(3)), partition_by=["part"])
    table.sync()
    table.delta().delete()
    table.publish(expected=numbered([]))
    table.append(numbered([4]))
    table.overwrite(numbered([7]), predicate="part = 1")
    table.publish(expected=numbered([7])).assert_reads(numbered([]), version=1)


def test_counts_and_inequalities_that_spark_answers_from_statistics(table, spark):
    """delta-rs leaves NaN out of its bounds, which are then equal."""
    table.append(pa.table({"x": [2.0, float("nan")], "s": [{"a": 1, "l": [None, 1]}, None]}))
    table.append(pa.table({"x": [2.0, None], "s": [{"a": None, "l": [1]}, {"a": 1, "l": None}]}))
    frame = spark.read.format("iceberg").load(table.sync().location)
    assert [frame.selectExpr(f"count({c})").first()[0] for c in ("x", "s", "s.a")] == [3, 3, 2]
    conditions = {"x != 2": 1, "x NOT IN (2, 3)": 1, "isnan(x)": 1, "s IS NULL": 1}
    assert {where: frame.where(where).count() for where in conditions} == conditions


def test_constraints_and_column_order_change(spark_table):
    spark_table.create("id BIGINT NOT NULL, s STRUCT<a: INT NOT NULL, b: INT>, text STRING")
    spark_table.publish_each(
        "INSERT INTO $t VALUES (1, (1, NULL), 'a'), (2, (3, 4), 'b')",
        "ALTER TABLE $t ALTER COLUMN id DROP NOT NULL",
        "ALTER TABLE $t ALTER COLUMN text FIRST",
        "ALTER TABLE $t ALTER COLUMN s.b FIRST",
        "INSERT INTO $t VALUES ('c', NULL, (5, 6))",
    )


def test_a_struct_none_of_whose_fields_is_in_an_old_file(spark_table):
    spark_table.create_as(
        "SELECT id, if(id = 0, NULL, named_struct('old', id)) s FROM range(2)",
        columnMapping__mode="name",
    )
    spark_table.sync()
    spark_table.sql("ALTER TABLE $t ADD COLUMN s.new INT", "ALTER TABLE $t DROP COLUMN s.old")
    spark_table.sync().assert_reads(spark_table.rows())


def test_fields_change_inside_lists_and_maps(spark_table):
    spark_table.create_as(
        "SELECT array(named_struct('a', 1, 'b', 2)) l, map('k', named_struct('c', 3)) m"
    )
    spark_table.sync()
    spark_table.sql(
        "ALTER TABLE $t ADD COLUMNS (l.element.z INT FIRST, m.value.d INT)",
        "ALTER TABLE $t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
        "ALTER TABLE $t RENAME COLUMN l.element.a TO e",
        "INSERT INTO $t SELECT array((4, 5, 6)), map('j', (7, 8))",
    )
    spark_table.publish(copies=1)
    spark_table.publish_each(
        "ALTER TABLE $t DROP COLUMN l.element.b",
        "ALTER TABLE $t ADD COLUMN l.element.b STRING",
        copies=1,
    )


def test_a_stream_with_random_file_prefixes(spark_table, spark, new_table, tmp_path):
    source = new_table("source")
    spark_table.create_as(numbered_query(0, 0), "PARTITIONED BY (part)", randomizeFilePrefixes=True)
    spark_table.sync()
    for n in range(2):
        source.append(numbered([n]))
    stream = spark.readStream.format("delta").option("maxFilesPerTrigger", 1).load(source.url)
    writer = stream.writeStream.format("delta").option("checkpointLocation", str(tmp_path / "c"))
    writer.trigger(availableNow=True).start(spark_table.url).awaitTermination()
    view = spark_table.publish(expected=numbered(range(2)))
    assert [s.summary.operation.value for s in view.snapshots.values()] == ["append"] * 3


def test_a_feature_that_is_dropped(spark_table):
    spark_table.create_numbered(4, enableDeletionVectors=True)
    view = spark_table.publish_each(
        "DELETE FROM $t WHERE id = 1", "ALTER TABLE $t DROP FEATURE deletionVectors"
    )
    assert view.report["delete_files"] == 0


def test_a_table_with_no_columns_yet(spark_table):
    spark_table.sql("CREATE TABLE $t USING delta")
    spark_table.tarn.run("sync", spark_table.url)
    spark_table.sql("ALTER TABLE $t ADD COLUMNS (id BIGINT, text STRING, part INT)")
    spark_table.sql(f"INSERT INTO $t {numbered_query(1, 2)}")
    spark_table.publish(expected=numbered([1]))


def test_text_that_is_not_utf_8(spark_table):
    """Spark's log holds U+FFFD for each such byte, and that sorts elsewhere."""
    spark_table.create_as(
        "SELECT * FROM VALUES (string(X'80')), ('é'), ('😀'), (string(X'FF')) t(x)"
    )
    view = spark_table.sync()
    assert [len(view.tasks(f"x = '{text}'")) for text in "é😀"] == [1, 1]
