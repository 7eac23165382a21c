"""What cannot be published is refused with its cause and cure, and nothing half-written shows."""

import re

import pyarrow as pa
import pytest

from logs import NUMBERED, changed, field, protocol, remove, struct_of
from tables import numbered

DAMAGE = {}


def damage(cause):
    """Registers a way to make a table's next commit unpublishable, with a pattern for its cause."""
    return lambda function: DAMAGE.setdefault(function.__name__, (function, cause))[0]


@damage("teleportation")
def unknown_feature(log):
    log.commit(protocol("teleportation"))


@damage("version 4")
def unknown_reader_version(log):
    log.commit({"protocol": {"minReaderVersion": 4, "minWriterVersion": 7}})


@damage("catalogManaged")
def managed_by_a_catalog(log):
    log.commit(protocol("catalogManaged"))


@damage(r"s\.span.*interval")
def interval_column(log):
    log.commit(log.metadata({**NUMBERED, "s": struct_of(field("span", "interval day to second"))}))


@damage("0002.json")
def missing_commit(log):
    log.write(log.path(3), [log.add(numbered([9]))])


@damage("0002.json")
def commit_cut_short(log):
    log.commit(log.add(numbered([8])), log.add(numbered([9])))
    log.path(2).write_text(log.path(2).read_text()[:-30])


@damage("0002.json")
def add_with_no_path(log):
    log.commit(changed(log.add(numbered([9])), path=None))


@damage("lost.parquet")
def missing_data_file(log):
    log.commit(log.add(numbered([9]), name="lost.parquet"))
    (log.root / "lost.parquet").unlink()


@damage("junk.parquet")
def data_file_that_is_not_parquet(log):
    log.commit(add := log.add(numbered([9]), name="junk.parquet"))
    (log.root / "junk.parquet").write_bytes(b"x" * add["add"]["size"])


@damage("(?s)(?=.*other.parquet)(?=.*\\bid\\b)")
def data_file_of_another_type(log):
    log.commit(log.add(pa.table({"id": [[1]]}), name="other.parquet"))


@damage("(?s)(?=.*seven)(?=.*part)")
def partition_value_of_another_type(log):
    (old,) = log.actions(1)
    add = log.add(numbered([9]).drop_columns("part"), {"part": "seven"})
    log.commit(log.metadata(NUMBERED, ["part"]), remove(old), add)


@damage("deletion_vector_")
def missing_vector(log):
    log.delete_rows(*log.actions(1), [0])
    next(log.root.glob("*.bin")).unlink()


@damage("deletion_vector_")
def vector_with_a_flipped_bit(log):
    log.delete_rows(*log.actions(1), [0])
    data = bytearray((file := next(log.root.glob("*.bin"))).read_bytes())
    data[-6] ^= 1
    file.write_bytes(data)


@damage("first.parquet")
def vector_past_the_last_row(log):
    log.delete_rows(*log.actions(1), [2])


@pytest.fixture
def log(log):
    log.create(features=["deletionVectors"])
    log.commit(log.add(numbered([1, 2]), name="first.parquet"))
    return log


@pytest.mark.parametrize("case", DAMAGE)
def test_a_first_sync_publishes_nothing(table, log, case):
    spoil, cause = DAMAGE[case]
    spoil(log)
    (row,) = table.tarn.check(table.url)
    assert row["outcome"] == "refuse"
    assert re.search(cause, str(row["error"]))
    assert re.search(cause, table.refusal())
    assert not table.own_files("metadata/*")


@pytest.mark.parametrize("case", DAMAGE)
def test_a_later_sync_keeps_the_last_view_and_goes_on_after_the_cure(table, log, case):
    spoil, cause = DAMAGE[case]
    location = table.sync().location
    spoil(log)
    assert re.search(cause, table.refusal())
    assert location.endswith(table.hinted().location)

    for version in (2, 3):
        log.path(version).unlink(missing_ok=True)
    log.commit(log.add(numbered([3])))
    table.publish(expected=numbered([1, 2, 3])).assert_reads(numbered([1, 2]), version=1)


def test_commits_before_the_one_at_fault_are_published(table, log):
    table.sync()
    log.commit(log.add(numbered([3])))
    unknown_feature(log)
    table.tarn.refusal("sync", table.url)
    table.hinted().assert_reads(numbered([1, 2, 3]))


def test_a_published_table_is_not_moved_to_format_3_unasked(table, log):
    table.sync()
    log.commit(protocol("variantType"), log.metadata({**NUMBERED, "payload": "variant"}))
    assert re.search("(?s)payload.*--format-version 3", table.refusal())
    assert table.sync("--format-version", 3).report["format_version"] == 3


def test_a_folder_that_is_not_tarn_s(table, log):
    (theirs := table.path / "_iceberg/metadata/theirs.json").parent.mkdir(parents=True)
    theirs.write_text("{}")
    assert re.search("(?s)_iceberg.*--output", table.refusal())
    assert table.own_files() == {theirs}


def test_an_output_that_belongs_to_another_table(table, log, new_table, tmp_path):
    view = table.sync("--output", tmp_path / "view")
    (other := new_table("other")).append(numbered([7]))
    assert str(table.path) in other.refusal("--output", tmp_path / "view")
    view.assert_reads(numbered([1, 2]))


@pytest.mark.parametrize("inside", [".", "_delta_log", "_delta_log/view", "view"])
def test_an_output_where_delta_would_trip_on_it_or_vacuum_it(table, log, inside):
    before = set(table.path.rglob("*"))
    table.refusal("--output", table.path / inside)
    assert set(table.path.rglob("*")) == before


def test_what_is_not_a_table(tarn, tmp_path, minio):
    for url in (tmp_path, tmp_path / "absent", "s3://lake/absent"):
        assert f"{url} is not a Delta table" in tarn.refusal("sync", url)
    assert not list(tmp_path.iterdir())
    assert "no-such-bucket" in tarn.refusal("sync", "s3://no-such-bucket/t")


@pytest.mark.parametrize(
    "flags",
    [("--format-version", "1"), ("--copy-limit", "lots"), ("--partition-time-zone", "Mars/Base")],
)
def test_a_bad_option(table, log, flags):
    assert flags[1] in table.refusal(*flags)
    assert not table.own_files()
