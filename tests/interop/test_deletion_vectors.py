"""Deletion vectors, as position-delete files in format 2 and as Puffin vectors in format 3."""

import pyarrow as pa
import pytest

from logs import changed, remove
from tables import Uploaded, local, numbered


@pytest.fixture
def log(log):
    log.create(features=["deletionVectors"])
    return log


def test_spark_deletes_updates_merges_restores_and_purges(spark_table, minio):
    spark_table.create_numbered(12, "PARTITIONED BY (part)", enableDeletionVectors=True)
    twin = Uploaded(spark_table, minio)
    for statement, deletes in [
        ("DELETE FROM $t WHERE id IN (0, 1)", 2),
        ("UPDATE $t SET text = 'new' WHERE id = 3", 2),
        ("MERGE INTO $t t USING (SELECT 5 id) s ON t.id = s.id WHEN MATCHED THEN DELETE", 3),
        ("RESTORE $t TO VERSION AS OF 1", 2),
        ("REORG TABLE $t APPLY (PURGE)", 0),
    ]:
        spark_table.sql(statement)
        rows = spark_table.rows()
        views = spark_table.publish_in_both_formats(expected=rows)
        views += twin.publish_in_both_formats(expected=rows)
        assert [view.report["delete_files"] for view in views] == [deletes] * 4
    for view in views:
        view.assert_reads(numbered(range(2, 12)), version=1)


@pytest.mark.parametrize(
    "options",
    [{"storage": "i"}, {"storage": "p"}, {"prefix": "ab"}, {"legacy": True}],
    ids=["inline", "absolute", "prefixed", "legacy"],
)
def test_each_kind_of_descriptor(table, log, options):
    adds = [log.add(numbered(range(n, n + 4))) for n in (0, 4)]
    vectors = log.vectors([0, 3], [1], **options)
    log.commit(*(changed(add, deletionVector=v) for add, v in zip(adds, vectors, strict=True)))
    views = table.publish_in_both_formats(expected=numbered([1, 2, 4, 6, 7]))
    for view, magic in zip(views, (b"PAR1", b"PFA1"), strict=True):
        for task in view.tasks():
            (delete,) = task.delete_files
            assert local(delete.file_path).read_bytes()[:4] == magic


def test_a_vector_grows_shrinks_and_goes(stored_table, log):
    log.commit(add := log.add(numbered(range(4))))
    stored_table.publish_in_both_formats(expected=numbered(range(4)))
    current = add
    steps = {2: [1], 3: [1, 2], 4: [3], 5: [0, 1, 2, 3]}
    for positions in steps.values():
        current = log.delete_rows(current, positions)
    log.commit(remove(current), add)
    for view in stored_table.publish_in_both_formats(expected=numbered(range(4))):
        assert view.report["delete_files"] == 0
        for version, positions in steps.items():
            view.assert_reads(numbered(set(range(4)) - set(positions)), version)


def test_a_removed_file_takes_its_deletes_along(table, log):
    log.commit(add := log.add(numbered(range(3))))
    deleted = log.delete_rows(add, [0])
    table.publish_in_both_formats(expected=numbered([1, 2]))
    log.commit(remove(deleted))
    for view in table.publish_in_both_formats(expected=numbered([])):
        assert view.report["delete_files"] == 0
    log.commit(add)
    table.publish_in_both_formats(expected=numbered(range(3)))


def test_runs_and_dense_vectors_across_row_groups(table, log):
    count = 200_000
    gone = {*range(0, 65_536, 2), *range(65_536, 140_000), count - 1}
    log.commit(log.metadata({"id": "long"}))
    log.commit(add := log.add(pa.table({"id": range(count)}), row_group_size=30_000))
    log.delete_rows(add, sorted(gone))
    kept = pa.table({"id": [n for n in range(count) if n not in gone]})
    table.publish_in_both_formats(expected=kept, probe=True)


def test_a_vector_on_a_path_that_needs_escaping(stored_table, log):
    log.commit(add := log.add(numbered(range(2)), name="a b%20c+é/x.parquet"))
    log.delete_rows(add, [0])
    stored_table.publish_in_both_formats(expected=numbered([1]))


def test_format_3_only_when_asked_and_then_for_good(table, log):
    log.commit(add := log.add(numbered(range(4))))
    add = log.delete_rows(add, [0])
    assert table.sync().report["format_version"] == 2
    assert (
        table.publish("--format-version", 3, expected=numbered([1, 2, 3])).iceberg.format_version
        == 3
    )
    log.delete_rows(add, [0, 1])
    assert table.publish(expected=numbered([2, 3])).iceberg.format_version == 3


def test_row_ids_in_format_3_are_distinct_and_last(table, log, spark):
    def row_ids():
        frame = spark.read.format("iceberg").load(table.sync("--format-version", 3).location)
        return dict(frame.select("id", "_row_id").collect())

    log.commit(first := log.add(numbered(range(3))), second := log.add(numbered(range(3, 6))))
    before = row_ids()
    log.delete_rows(first, [0])
    log.commit(log.add(numbered([6])))
    log.delete_rows(second, [1])
    after = row_ids()
    assert len({*before.values(), after.pop(6)} - {None}) == 7
    assert after == {n: before[n] for n in (1, 2, 3, 5)}
