"""Bounded metadata: manifests merge, snapshots expire, and unreferenced files go."""

import pytest

from logs import NUMBERED, remove
from tables import local, numbered

DAY = 86_400
NO_GRACE = {"tarn.gracePeriod": "0s"}


def referenced(view):
    """Tarn's manifest lists, manifests and delete files that some snapshot needs."""
    io, urls = view.iceberg.io, set()
    for snapshot in view.snapshots.values():
        urls.add(snapshot.manifest_list)
        for manifest in snapshot.manifests(io):
            urls.add(manifest.manifest_path)
            if manifest.content.name == "DELETES":
                urls.update(
                    entry.data_file.file_path for entry in manifest.fetch_manifest_entry(io)
                )
    return set(map(local, urls))


def test_many_commits_leave_few_manifests_and_200_snapshots(table, log):
    log.create()
    table.sync()
    for n in range(600):
        log.commit(log.add(numbered([n])))
    view = table.publish(expected=numbered(range(600)))
    assert 100 <= len(view.snapshots) <= 200
    assert len(view.iceberg.current_snapshot().manifests(view.iceberg.io)) <= 30
    oldest = min(view.snapshots)
    view.assert_reads(numbered(range(oldest)), oldest)

    view = table.sync("--history")
    assert len(view.snapshots) == 601
    view.assert_reads(numbered([0]), version=1)


def churn(table, log, rounds):
    """Each round adds a file, deletes one of its rows, and removes the last round's file."""
    last = []
    for n in range(rounds):
        log.commit(add := log.add(numbered([-1, n])), *last)
        last = [remove(log.delete_rows(add, [0]))]
        view = table.sync()
    return view


def test_unreferenced_files_go_after_the_grace_period(table, log):
    properties = {"tarn.maxSnapshots": "3"}
    log.create(properties=properties, features=["deletionVectors"])
    log.commit(log.add(numbered([100])))
    running_reader = table.sync()
    view = churn(table, log, 12)
    assert list(view.snapshots) == [23, 24, 25]
    running_reader.assert_reads(numbered([100]))

    log.commit(log.metadata(NUMBERED, properties=properties | NO_GRACE))
    view = table.publish(expected=numbered([100, 11]))
    assert table.own_files("manifests/*.avro") | table.own_files("deletes/*") == referenced(view)
    assert all(local(old.metadata_file).exists() for old in view.iceberg.metadata.metadata_log)
    view.assert_reads(numbered([100, -1, 11]), version=24)


@pytest.mark.soak
def test_a_table_s_files_stop_growing_in_number(table, log):
    log.create(properties={"tarn.maxSnapshots": "3", **NO_GRACE}, features=["deletionVectors"])
    churn(table, log, 110)
    assert len(table.own_files("metadata/*.json")) == 100
    assert len(table.own_files() - table.own_files("metadata/*")) < 20


@pytest.mark.parametrize(("retention", "kept"), [(None, [2, 3]), ("interval 30 days", [1, 2, 3])])
def test_a_snapshot_expires_before_vacuum_may_delete_its_files(table, log, retention, kept):
    log.create(properties=retention and {"delta.deletedFileRetentionDuration": retention})
    log.age(0, 50 * DAY)
    table.sync()
    log.commit(first := log.add(numbered([1])))
    log.commit(remove(first), second := log.add(numbered([2])))
    log.commit(remove(second), log.add(numbered([3])))
    for version, days in enumerate([40, 8, 1], start=1):
        log.age(version, days * DAY)
    assert list(table.publish(expected=numbered([3])).snapshots) == kept


def test_the_only_snapshot_of_an_old_table_stays(table, log):
    table.append(numbered([1]))
    table.set(NO_GRACE)
    for version in range(2):
        log.age(version, 400 * DAY)
    table.sync()
    table.publish()


def test_a_vacuum_expires_the_snapshots_that_it_broke(stored_table):
    stored_table.append(numbered([0]))
    stored_table.sync()
    stored_table.overwrite(numbered([1]))
    assert list(stored_table.sync().snapshots) == [0, 1]
    stored_table.vacuum()
    view = stored_table.publish()
    assert 0 not in view.snapshots
    for version in view.snapshots:
        view.assert_reads(numbered([1]), version)


def test_spark_s_vacuum_spares_the_view_and_expires_what_it_broke(spark_table):
    spark_table.create_numbered(2, enableDeletionVectors=True)
    spark_table.sync()
    spark_table.sql("INSERT OVERWRITE $t SELECT * FROM VALUES (0, 'row-0', 0), (5, 'row-5', 2)")
    spark_table.sql("DELETE FROM $t WHERE id = 0")
    view, files = spark_table.sync(), spark_table.own_files()
    spark_table.vacuum()
    assert spark_table.own_files() == files
    view.assert_reads(numbered([5]))
    assert 0 not in spark_table.publish().snapshots


def test_a_full_vacuum_by_delta_rs_spares_the_view(table):
    table.append(numbered(range(3)), partition_by=["part"])
    view = table.sync()
    table.delta().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    view.assert_reads(numbered(range(3)))


def test_never_deletes_a_data_file_even_one_in_its_own_folder(table, log):
    log.create(properties=NO_GRACE)
    table.sync()
    log.commit(log.add(numbered([1]), name="_iceberg/data/theirs.parquet"))
    table.tarn.run("sync", table.url)
    table.tarn.run("sync", table.url)
    assert (table.path / "_iceberg/data/theirs.parquet").exists()
