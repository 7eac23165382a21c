"""Repaired copies: made only of files that readers would misread, and gone with their source."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from logs import remove, with_ids
from tables import local, numbered


def misleading(ids):
    """Rows in a file whose field ids, left by another system, point at the wrong columns."""
    return with_ids(numbered(ids), 3, 1, 2)


def copied_ids(table):
    """From every Parquet file under _iceberg, whatever it is called, except the delete files."""
    files = table.own_files() - table.own_files("deletes/*")
    copies = (pq.read_table(file) for file in files if file.read_bytes().startswith(b"PAR1"))
    return {n for rows in copies for n in rows[0].to_pylist()}


@pytest.fixture
def log(log):
    log.create(features=["deletionVectors"])
    return log


def test_one_bad_file_among_many_is_found_and_only_it_is_copied(stored_table, log):
    log.commit(*(log.add((misleading if n == 37 else numbered)([n])) for n in range(60)))
    view, _ = stored_table.publish_in_both_formats(expected=numbered(range(60)), copies=1)
    assert sum("/_iceberg/data/" in file for file in view.files()) == 1
    assert "VACUUM" in view.warnings


def test_millisecond_timestamps(table, log):
    log.commit(log.metadata({"t": "timestamp", "flag": "boolean"}))
    rows = pa.table({"t": pa.array([1, 2000], pa.timestamp("ms", "UTC")), "flag": [True, False]})
    log.commit(log.add(rows))
    table.publish(expected=rows, copies=1, probe=True)


def test_a_copy_keeps_every_row_in_order_and_is_made_once(table, log):
    log.commit(add := log.add(misleading(range(6)), row_group_size=2))
    deleted = log.delete_rows(add, [0, 3])
    view, _ = table.publish_in_both_formats(expected=numbered([1, 2, 4, 5]), copies=1)
    (copy,) = map(local, view.files())
    made = copy.stat().st_mtime_ns

    log.commit(remove(deleted))
    table.publish(expected=numbered([]))
    log.commit(add)
    table.publish(expected=numbered(range(6)), copies=1)
    assert table.own_files("data/*.parquet") == {copy}
    assert copy.stat().st_mtime_ns == made


@pytest.mark.parametrize("limit", ["0", "100B"])
def test_the_limit_refuses_before_copying(table, log, limit):
    log.commit(log.add(misleading([1])))
    message = table.refusal("--copy-limit", limit)
    assert "--copy-limit" in message
    assert not table.own_files("data/*")
    table.publish("--copy-limit", "1MiB", expected=numbered([1]), copies=1)


def test_the_limit_bounds_all_of_a_table_s_copies_together(table, log):
    log.commit(add := log.add(misleading([0])))
    limit = ("--copy-limit", 3 * add["add"]["size"])
    table.sync(*limit)
    for n in range(1, 6):
        log.commit(log.add(misleading([n])))
    assert "--copy-limit" in table.tarn.refusal("sync", table.url, *limit)
    assert len(table.own_files("data/*.parquet")) <= 3


def test_a_copy_goes_once_its_source_is_vacuumed_even_with_no_new_commit(table, log):
    log.commit(gone := log.add(misleading([1])), log.add(misleading([2])))
    table.sync()
    log.commit(remove(gone))
    table.sync().assert_reads(numbered([1, 2]), version=1)

    (table.path / gone["add"]["path"]).unlink()
    table.publish(expected=numbered([2]), copies=1)
    assert copied_ids(table) == {2}


def test_creating_the_table_again_deletes_its_copies(table, log):
    log.commit(log.add(misleading([1])))
    table.sync()
    shutil.rmtree(log.folder)
    table.append(numbered([2]))
    table.publish()
    assert copied_ids(table) == set()


def test_erased_rows_do_not_survive_in_copies(spark_table):
    spark_table.create_as(
        "SELECT id, array('secret-' || id) tags, map(id, array(id)) m FROM range(4)",
        columnMapping__mode="name",
        enableDeletionVectors=True,
    )
    spark_table.publish(copies=1)
    spark_table.sql("DELETE FROM $t WHERE id = 2")
    spark_table.publish(copies=1)
    assert copied_ids(spark_table) == {0, 1, 2, 3}

    spark_table.sql("REORG TABLE $t APPLY (PURGE)")
    spark_table.vacuum()
    view = spark_table.publish(copies=1)
    assert copied_ids(spark_table) == {0, 1, 3}
    for version in view.snapshots:
        view.assert_reads(spark_table.rows(), version)
