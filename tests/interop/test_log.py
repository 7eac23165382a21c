"""Reading a Delta log: checkpoints, compaction, reconciliation and paths."""

import json
import shutil
from urllib.parse import quote

import pyarrow.parquet as pq
import pytest

from logs import NUMBERED, changed, protocol, remove
from tables import SparkTable, Uploaded, local, numbered


def test_publishes_delta_s_own_files_and_nothing_else(stored_table):
    stored_table.append(numbered(range(9)), partition_by=["part"])
    view, _ = stored_table.publish_in_both_formats(probe=True)

    assert len(view.files()) == view.report["data_files"] == 3
    assert all("/t/part=" in file for file in view.files())
    assert view.iceberg.location().endswith(stored_table.url)
    assert view.iceberg.properties["gc.enabled"] == "false"
    assert view.location.endswith("/t/_iceberg/metadata/v1.metadata.json")
    assert view.location.endswith(stored_table.hinted().location)
    assert view.report["warnings"] == []


def test_a_table_with_no_files(stored_table, log):
    log.create(partition_by=["part"])
    stored_table.publish_in_both_formats(expected=numbered([]))


@pytest.fixture
def checkpointed(table, log):
    """Rows 1 to 3, of which only the checkpoint at version 3 tells of the first two."""
    for n in range(3):
        table.append(numbered([n]))
    table.delta().delete("id = 0")
    table.delta().create_checkpoint()
    table.append(numbered([3]))
    log.delete_before(3)
    return log.folder / f"{3:020d}.checkpoint.parquet"


@pytest.mark.parametrize("hint", [None, "", "{", '{"version": 99, "size": 1}', '{"version": 1}'])
def test_last_checkpoint_is_only_a_hint(table, log, checkpointed, hint):
    (log.folder / "_last_checkpoint").unlink()
    if hint is not None:
        (log.folder / "_last_checkpoint").write_text(hint)
    table.publish(expected=numbered([1, 2, 3]))


def test_a_checkpoint_that_lacks_a_part_is_passed_over(stored_table, log, checkpointed):
    half = log.folder / f"{4:020d}.checkpoint.{1:010d}.{2:010d}.parquet"
    pq.write_table(pq.read_table(checkpointed).slice(0, 1), half)
    (log.folder / "_last_checkpoint").write_text('{"version": 4, "size": 9, "parts": 2}')
    stored_table.publish(expected=numbered([1, 2, 3]))


def test_a_checkpoint_of_many_row_groups(table, checkpointed):
    pq.write_table(pq.read_table(checkpointed), checkpointed, row_group_size=1, compression="zstd")
    table.publish(expected=numbered([1, 2, 3]))


@pytest.mark.parametrize(
    ("policy", "file_format", "pattern"),
    [
        ("classic", "json", "*.checkpoint.0000000002.*.parquet"),
        ("v2", "json", "*.checkpoint.*-*.json"),
        ("v2", "parquet", "*.checkpoint.*-*.parquet"),
    ],
)
def test_spark_s_checkpoints(spark_table, spark_settings, log, minio, policy, file_format, pattern):
    spark_settings(
        {
            "spark.databricks.delta.checkpoint.partSize": 2,
            "spark.databricks.delta.checkpointV2.topLevelFileFormat": file_format,
        }
    )
    spark_table.create_numbered(
        6,
        "PARTITIONED BY (part)",
        checkpointPolicy=policy,
        checkpointInterval=1,
        enableDeletionVectors=True,
        checkpoint__writeStatsAsJson=False,
    )
    spark_table.sql("DELETE FROM $t WHERE id = 0")
    log.delete_before(1)
    assert list(log.folder.glob(pattern))

    view = spark_table.publish(expected=numbered(range(1, 6)), probe=policy == "classic")
    assert len(view.tasks("id = 5")) == 1
    Uploaded(spark_table, minio).publish(expected=numbered(range(1, 6)))


def test_compacted_commits_stand_in_for_those_that_are_gone(table, log):
    for n in range(4):
        table.append(numbered([n]))
    table.delta().delete("id = 1")
    table.delta().compact_logs(1, 4)
    table.append(numbered([4]))
    for version in range(1, 5):
        log.path(version).unlink()
    table.publish(expected=numbered([0, 2, 3, 4]))


@pytest.mark.parametrize("sync_each", [False, True])
def test_reconciles_actions_by_path(table, log, sync_each):
    log.create()
    a, b, c = (log.add(numbered([n])) for n in range(3))
    merged = changed(log.add(numbered([0, 1])), dataChange=False)
    change_feed = {"cdc": {**log.add(numbered([99]))["add"], "dataChange": False}}
    never_added = remove(log.add(numbered([98])))
    noise = [{"txn": {"appId": "a", "version": 1}}, {"futureAction": {}}, change_feed, never_added]
    for actions, ids in [
        ([a, b, *noise], [0, 1]),
        ([changed(a, stats=None), c], [0, 1, 2]),  # a live file, added again
        ([remove(c)], [0, 1]),
        ([c], [0, 1, 2]),
        ([merged, remove(a), remove(b)], [0, 1, 2]),
    ]:
        log.commit(*actions)
        if sync_each:
            table.publish(expected=numbered(ids))
    assert len(table.publish(expected=numbered(range(3))).files()) == 2


def test_json_as_other_writers_lay_it_out(table, log):
    log.create()
    add = changed(log.add(numbered([1]), name="é/a.parquet"), tags=None, deletionVector=None)
    absent = dict.fromkeys(["remove", "metaData", "protocol", "txn"])
    text = json.dumps({**absent, **add}, sort_keys=True).replace("/", "\\/")
    log.path(1).write_bytes(f'{{"commitInfo": {{"add": 1}}}}\r\n\r\n  {text}'.encode())
    (log.folder / f"{2:020d}.json.tmp").write_text("{")
    (log.folder / "_staged_commits").mkdir()
    table.publish(expected=numbered([1]))


def test_features_that_only_writers_need_are_ignored(table, log):
    features = protocol("vacuumProtocolCheck", writer_only=["madeUp"])
    log.commit(features, log.metadata(NUMBERED), log.add(numbered([1])))
    table.publish(expected=numbered([1]))


def test_a_path_is_decoded_exactly_once(stored_table, log):
    log.create()
    names = ["a b", "a+b", "a%3Ab", "a%b", "a:b", "é☃", "a=b&c", "a'b"]
    paths = [
        f"{x}/{x.replace(':', '')}.parquet" for x in names
    ]  # Hadoop opens no file with a colon
    log.commit(*(log.add(numbered([n]), name=path) for n, path in enumerate(paths)))
    stored_table.publish(expected=numbered(range(len(names))))


@pytest.mark.parametrize("name", ["with space", "100%25 é+"])
def test_the_root_is_never_decoded(new_table, name):
    written, table = new_table("t"), new_table(name)
    written.append(numbered(range(3)), partition_by=["part"])
    written.path.rename(table.path)
    table.publish(expected=numbered(range(3)))


def test_an_absolute_path_has_several_spellings(table, log):
    log.create()
    adds = [log.add(numbered([n]), name=f"../other place/{n}.parquet") for n in range(4)]

    def spelled(n, scheme):
        return changed(adds[n], path=scheme + quote(f"{table.path.parent}/other place/{n}.parquet"))

    log.commit(*(spelled(n, scheme) for n, scheme in enumerate(["", "file:", "file://", "file:"])))
    table.publish(expected=numbered(range(4)))
    log.commit(remove(spelled(0, "file:")), remove(spelled(1, "file://")), remove(spelled(2, "")))
    table.publish_in_both_formats(expected=numbered([3]))


def test_s3a_paths(s3_table, log):
    log.create()
    add = log.add(numbered([1]))
    log.commit(changed(add, path=f"s3a://{s3_table.prefix}/{add['add']['path']}"))
    s3_table.publish(expected=numbered([1]))
    log.commit(remove(add))
    s3_table.publish(expected=numbered([]))


def test_a_shallow_clone_reads_its_source_s_files(spark_table):
    spark_table.create_numbered(6, "PARTITIONED BY (part)", enableDeletionVectors=True)
    spark_table.sql("DELETE FROM $t WHERE id = 0")
    path = spark_table.path.with_name("clone")
    clone = SparkTable(path, spark_table.tarn, spark_table.readers, spark_table.spark)
    clone.sql(f"CREATE TABLE $t SHALLOW CLONE {spark_table.name}")
    clone.publish(expected=numbered(range(1, 6)))

    clone.sql("DELETE FROM $t WHERE id IN (1, 3)")
    view, _ = clone.publish_in_both_formats(expected=numbered([2, 4, 5]))
    assert all(local(file).is_relative_to(spark_table.path) for file in view.files())
    assert not spark_table.own_files()


def test_a_parquet_folder_converted_in_place(spark_table):
    rows = numbered(range(6))
    pq.write_to_dataset(rows, spark_table.path, ["part"])
    spark_table.sql(f"CONVERT TO DELTA parquet.`{spark_table.path}` PARTITIONED BY (part INT)")
    spark_table.publish(expected=rows)


def test_a_liquid_clustered_table(spark_table):
    spark_table.create_numbered(5, "CLUSTER BY (id)")
    spark_table.sql("INSERT INTO $t VALUES (5, 'row-5', 2)")
    spark_table.sync()
    spark_table.sql("OPTIMIZE $t")
    view = spark_table.publish(expected=numbered(range(6)))
    assert view.iceberg.spec().is_unpartitioned()
    assert len(view.files()) == 1


@pytest.mark.parametrize("move", [shutil.copytree, shutil.move])
def test_a_table_that_is_copied_or_moved_with_its_view(new_table, move):
    old, new = new_table("old"), new_table("new")
    old.append(numbered([1]))
    old.sync()
    move(old.path, new.path)
    view = new.publish()
    assert all(local(file).is_relative_to(new.path) for file in view.files())
    if old.path.exists():
        old.hinted().assert_reads(numbered([1]))
