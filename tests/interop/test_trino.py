"""Trino reads a representative few tables. With --trino it reads those of every other test too."""

import pytest

from logs import with_ids
from tables import Uploaded, numbered


@pytest.fixture
def readers(trino_reader):
    return {"trino": trino_reader}


def test_partitions_deletion_vectors_renames_and_time_travel(spark_table, minio):
    spark_table.create_as(
        "SELECT id, timestamp_micros(id) t, named_struct('x', id) s, int(id % 2) p FROM range(6)",
        "PARTITIONED BY (p)",
        enableDeletionVectors=True,
    )
    first = spark_table.rows()
    spark_table.sql(
        "ALTER TABLE $t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
        "ALTER TABLE $t RENAME COLUMN s.x TO y",
        "UPDATE $t SET id = 9 WHERE id = 2",
    )
    rows = spark_table.rows()
    for table in (spark_table, Uploaded(spark_table, minio)):
        table.sync("--history").assert_reads(first, version=0)
        view, _ = table.publish_in_both_formats(expected=rows)
    view.assert_reads(rows, probe=True)


def test_a_repaired_copy_with_deleted_rows(stored_table, log):
    log.create(features=["deletionVectors"])
    log.commit(add := log.add(with_ids(numbered(range(3)), 3, 1, 2)))
    log.delete_rows(add, [1])
    stored_table.publish_in_both_formats(expected=numbered([0, 2]), copies=1)
