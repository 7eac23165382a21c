"""Incremental publishing: a snapshot for each Delta version, whatever happens to the table."""

import datetime as dt
import shutil

import pytest

from logs import NUMBERED, protocol
from tables import STRING_VIEW, numbered

HOUR = 3600


def test_each_version_becomes_a_snapshot(stored_table):
    table = stored_table
    table.append(numbered(range(6)), partition_by=["part"])
    table.sync()
    table.append(numbered(range(6, 9)))
    table.delta().delete("part = 0")
    table.delta().update({"text": "'new'"}, predicate="id = 1")
    merge = table.delta().merge(numbered([1, 9]), "s.id = t.id", "s", "t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    table.delta().optimize.compact()
    table.delta().restore(2)
    view = table.publish(probe=True, excused=STRING_VIEW)
    view.assert_reads(table.rows())

    operations = [snapshot.summary.operation.value for snapshot in view.snapshots.values()]
    assert operations == [
        "append",
        "append",
        "delete",
        "overwrite",
        "overwrite",
        "replace",
        "overwrite",
    ]
    for version, snapshot in view.snapshots.items():
        view.assert_reads(rows := table.rows(version), version)
        assert snapshot.summary["total-records"] == str(len(rows))
        assert snapshot.parent_snapshot_id == (
            (version and view.snapshots[version - 1].snapshot_id) or None
        )


def test_a_sync_with_nothing_new_writes_nothing(table):
    table.append(numbered([1]))
    first, files = table.sync(), table.own_files()
    assert table.sync().report == first.report
    assert table.own_files() == files


@pytest.mark.parametrize("published_before", [False, True])
def test_a_first_sync_publishes_the_head_and_history_adds_the_rest(
    stored_table, log, published_before
):
    for n in range(5):
        stored_table.append(numbered([n]))
        if n == 2:
            stored_table.delta().create_checkpoint()
    log.delete_before(2)
    if published_before:
        assert list(stored_table.sync().snapshots) == [4]
    view = stored_table.publish("--history")
    assert list(view.snapshots) == [2, 3, 4]
    for version in view.snapshots:
        view.assert_reads(numbered(range(version + 1)), version)
    assert stored_table.sync("--history").location == view.location


def test_history_leaves_out_versions_whose_files_are_vacuumed(table, log):
    table.append(numbered([0]))
    table.overwrite(numbered([1]))
    table.append(numbered([2]))
    (add,) = (action["add"] for action in log.actions(0) if "add" in action)
    (table.path / add["path"]).unlink()
    assert list(table.publish("--history").snapshots) == [1, 2]


def test_history_starts_after_a_version_that_cannot_be_read(table, log):
    log.commit(protocol("teleportation"), log.metadata(NUMBERED), log.add(numbered([0])))
    log.commit(protocol(), log.add(numbered([1])))
    assert list(table.publish("--history", expected=numbered([0, 1])).snapshots) == [1]


def commits_at(table, log, hours_ago):
    for n in range(len(hours_ago)):
        table.append(numbered([n]))
    return [log.age(version, hours * HOUR) for version, hours in enumerate(hours_ago)]


def test_time_travel_by_timestamp(table, log):
    times = commits_at(table, log, [3, 2, 1])
    view = table.publish("--history")
    assert [snapshot.timestamp_ms for snapshot in view.snapshots.values()] == times
    assert [int(s.summary["delta-timestamp"]) for s in view.snapshots.values()] == times
    assert view.iceberg.properties["delta-timestamp"] == str(times[-1])

    between = times[1] + 1000
    assert view.iceberg.snapshot_as_of_timestamp(between) == view.snapshots[1]
    moment = dt.datetime.fromtimestamp(between / 1000, dt.UTC).replace(tzinfo=None)
    table.readers["duckdb"].open(view.location)
    query = f"SELECT count(*) FROM iceberg_scan(?, snapshot_from_timestamp = TIMESTAMP '{moment}')"
    assert table.readers["duckdb"].db.execute(query, [view.location]).fetchone() == (2,)


def test_commit_times_that_run_backwards(table, log):
    commits_at(table, log, [1, 5, -1, 3])
    times = [snapshot.timestamp_ms for snapshot in table.publish("--history").snapshots.values()]
    assert times == sorted(set(times))
    assert len(times) == 4


def test_in_commit_timestamps_count_from_when_they_are_turned_on(spark_table, log, spark):
    spark_table.create_numbered(1)
    spark_table.sql(
        "ALTER TABLE $t SET TBLPROPERTIES ('delta.enableInCommitTimestamps' = 'true')",
        "INSERT INTO $t VALUES (1, 'row-1', 1)",
    )
    times = [log.age(version, HOUR) for version in range(3)][:1]
    times += [log.actions(version)[0]["commitInfo"]["inCommitTimestamp"] for version in (1, 2)]
    view = spark_table.publish("--history")
    assert [snapshot.timestamp_ms for snapshot in view.snapshots.values()] == times

    moment = dt.datetime.fromtimestamp(times[1] / 1000, dt.UTC).replace(tzinfo=None)
    reader = spark.read.format("iceberg").option("timestampAsOf", str(moment))
    assert reader.load(view.location).count() == 1


def test_an_incremental_scan_returns_what_was_appended(table, spark):
    """Enough commits for manifests to be merged on the way."""
    table.append(numbered([0]))
    table.sync()
    for n in range(1, 40):
        table.append(numbered([n]))
        if n == 20:
            table.delta().optimize.compact()
    view = table.publish()
    for first, last, ids in [(0, 1, [1]), (5, 30, range(6, 30)), (0, 40, range(1, 40))]:
        ends = {"start-snapshot-id": first, "end-snapshot-id": last}
        options = {key: view.snapshots[version].snapshot_id for key, version in ends.items()}
        frame = spark.read.format("iceberg").options(**options).load(view.location)
        assert sorted(frame.toArrow()["id"].to_pylist()) == list(ids)


def test_a_log_cleaned_past_the_last_sync(stored_table, log):
    stored_table.append(numbered(range(6)), partition_by=["part"])
    before = stored_table.sync()
    stored_table.delta().delete("part = 0")
    stored_table.append(numbered([6]))
    stored_table.delta().create_checkpoint()
    stored_table.append(numbered([7]))
    log.delete_before(2)
    view = stored_table.publish(expected=numbered([1, 2, 4, 5, 6, 7]))
    assert view.iceberg.metadata.table_uuid == before.iceberg.metadata.table_uuid
    for version in view.snapshots:
        view.assert_reads(stored_table.rows(version) if version else numbered(range(6)), version)


@pytest.mark.parametrize("commits", [1, 2, 3], ids=["shorter", "as long", "longer"])
@pytest.mark.parametrize("same_id", [False, True], ids=["new id", "same id"])
def test_a_table_created_again_at_the_same_path(stored_table, log, commits, same_id):
    log.commit(protocol(), log.metadata(NUMBERED), log.add(numbered([100])))
    log.commit(log.add(numbered([101])))
    before = stored_table.sync()
    shutil.rmtree(log.folder)
    log.id = log.id if same_id else "another"
    log.commit(protocol(), log.metadata(NUMBERED), log.add(numbered([0])))
    for n in range(1, commits):
        log.commit(log.add(numbered([n])))

    view = stored_table.publish(expected=numbered(range(commits)))
    assert view.iceberg.metadata.table_uuid != before.iceberg.metadata.table_uuid
    assert list(view.snapshots) == [commits - 1]


def test_a_view_that_is_deleted_is_made_again(table):
    table.append(numbered([1]))
    table.sync()
    shutil.rmtree(table.path / "_iceberg")
    table.publish()


@pytest.mark.parametrize("hint", [None, "", "1", "99"])
def test_the_version_hint_is_put_right(table, hint):
    for n in range(2):
        table.append(numbered([n]))
        view = table.sync()
    (file,) = table.own_files("metadata/version-hint.text")
    file.unlink()
    if hint is not None:
        file.write_text(hint)
    assert table.sync().location == view.location
    assert view.location.endswith(table.hinted().location)
