"""VACUUM and its parts on tables that other engines wrote, judged by what they can still read."""

import os
import shutil
import time
import uuid

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from lakehouse import Principal
from pyiceberg.exceptions import CommitFailedException

from tools.minio import BUCKET
from tools.program import SqlError

import engines as clients
from engines import NAMESPACE
from logs import Log, changed, remove, with_ids
from tables import local, numbered

LOOSE = {"tarn.vacuum.allowShortRetention": "true"}


@pytest.fixture(scope="module")
def server(tarn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "lake/mounted").mkdir(parents=True)
    with tarn.serve(folder, "--mount", f"files.raw={folder}/lake/mounted") as server:
        server.lake = folder / "lake"
        server.sql(f"CREATE SCHEMA main.{NAMESPACE}")
        server.sql(f"CREATE EXTERNAL LOCATION own URL '{server.lake.as_uri()}/own'")
        yield server


@pytest.fixture(scope="module")
def s3_server(tarn, tmp_path_factory):
    with tarn.serve(tmp_path_factory.mktemp("s3"), "--storage", f"s3://{BUCKET}/vacuum") as server:
        server.sql(f"CREATE SCHEMA main.{NAMESPACE}")
        yield server


@pytest.fixture
def name():
    return f"t_{uuid.uuid4().hex[:8]}"


@pytest.fixture
def py(server, minio):
    return clients.PyIceberg(server, minio)


def vacuum(server, name, clauses="RETAIN 0 HOURS"):
    time.sleep(0.005)  # what was removed in this very millisecond is still within the retention
    return server.sql(f"VACUUM {NAMESPACE}.{name} {clauses}")


def age(folder, days):
    for path in folder.rglob("*"):
        os.utime(path, (then := time.time() - days * 86400, then), follow_symlinks=False)


def overwritten(py, name, times, **properties):
    """A table with one row, whose id counts its overwrites. Returns their snapshots and files."""
    schema = pa.schema({"id": pa.int64(), "name": pa.string()})
    table = py.catalog.create_table((NAMESPACE, name), schema, properties=LOOSE | properties)
    versions = []
    for n in range(times):
        (table.overwrite if n else table.append)(py.arrow(name, [(n, "x")]))
        (task,) = table.scan().plan_files()
        versions.append((table.current_snapshot().snapshot_id, task.file.file_path))
    return versions


@pytest.mark.parametrize("storage", ["server", "s3_server"])
def test_branches_and_tags_keep_their_files(request, minio, name, storage):
    server = request.getfixturevalue(storage)
    py = clients.PyIceberg(server, minio)
    (tagged, _), (_, dead), (branched, _), (head, _) = overwritten(py, name, 4)
    table = py.load(name)
    table.manage_snapshots().create_tag(tagged, "v1").create_branch(branched, "side").commit()

    assert vacuum(server, name, "")[0]["deleted_files"] == "0"
    assert vacuum(server, name, "RETAIN 0 HOURS DRY RUN") == [{"path": dead}]
    assert len(py.load(name).snapshots()) == 7
    (done,) = vacuum(server, name)
    assert (done["deleted_files"], done["expired_snapshots"]) == ("1", "4")
    assert not table.io.new_input(dead).exists()
    rows = {s.snapshot_id: py.rows(name, s.snapshot_id) for s in py.load(name).snapshots()}
    assert rows == {tagged: [(0, "x")], branched: [(2, "x")], head: [(3, "x")]}


def test_orphans_go_and_all_that_the_metadata_names_stays(server, py, name):
    overwritten(py, name, 2, **{"write.metadata.previous-versions-max": "1"})
    server.sql(f"ALTER TABLE {NAMESPACE}.{name} EXPIRE SNAPSHOTS RETAIN 0 HOURS")
    table = py.load(name)
    folder, head = local(table.location()), table.current_snapshot()
    (statistics := folder / "metadata/head.stats").write_text("x")
    from pyiceberg.table.statistics import StatisticsFile

    sizes = {"file_size_in_bytes": 1, "file_footer_size_in_bytes": 1, "blob_metadata": []}
    file = StatisticsFile(
        snapshot_id=head.snapshot_id, statistics_path=f"file:{statistics}", **sizes
    )
    table.update_statistics().set_statistics(file).commit()
    (folder / "data/orphan.parquet").write_text("x")
    age(folder, 8)
    (in_flight := folder / "data/in-flight.parquet").write_text("x")
    server.sql(f"ALTER TABLE {NAMESPACE}.{name} REMOVE ORPHAN FILES RETAIN 0 HOURS")

    named = [table.metadata_location, table.metadata.metadata_log[0].metadata_file]
    named += [head.manifest_list, *(m.manifest_path for m in head.manifests(table.io))]
    named += [task.file.file_path for task in table.scan().plan_files()]
    left = {path for path in folder.rglob("*") if path.is_file()}
    assert left == {*map(local, named), statistics, in_flight}


@pytest.mark.parametrize("spelling", ["file:{}/%s", "{}//%s", "file://{}/../data/%s", "{}-link/%s"])
def test_a_file_is_live_however_it_is_spelled(server, py, name, spelling):
    ((_, path),) = overwritten(py, name, 1)
    data = local(path).parent
    shutil.copy(local(path), data / "added.parquet")
    data.with_name("data-link").symlink_to(data)
    py.load(name).add_files([spelling.format(data) % "added.parquet"])
    (orphan := data / "orphan.parquet").write_text("x")
    age(data, 8)
    assert vacuum(server, name, "")[0]["deleted_files"] == "1"
    assert not orphan.exists()
    assert py.rows(name) == [(0, "x")] * 2


@pytest.mark.parametrize("damage", ["lost list", "lost manifest", "cut manifest"])
def test_nothing_goes_unless_the_live_set_is_read_whole(server, py, name, damage):
    (tagged, _), _, _ = overwritten(py, name, 3)
    table = py.load(name)
    table.manage_snapshots().create_tag(tagged, "v1").commit()
    snapshot = table.snapshot_by_id(tagged)
    (manifest,) = snapshot.manifests(table.io)
    victim = local(snapshot.manifest_list if "list" in damage else manifest.manifest_path)
    victim.unlink() if "lost" in damage else victim.write_bytes(victim.read_bytes()[:-20])
    age(folder := local(table.location()), 8)
    before = set(folder.rglob("*"))
    with pytest.raises(SqlError, match=f"nothing was deleted.*{victim.name}"):
        vacuum(server, name)
    assert set(folder.rglob("*")) == before


def test_an_external_table_that_another_catalog_has_moved_on_is_refused(server, py, name):
    folder = server.lake / "own" / name
    py.catalog.create_table((NAMESPACE, name), pa.schema({"id": pa.int64()}), folder.as_uri())
    (folder / "metadata/00007-theirs.metadata.json").write_text("{}")
    age(folder, 8)
    with pytest.raises(SqlError, match=r"00007-theirs.* is newer"):
        vacuum(server, name, "")


@pytest.mark.parametrize("branch", ["main", "side"])
def test_an_append_that_never_retries_does_not_fail_for_maintenance(server, py, name, branch):
    overwritten(py, name, 1, **{"commit.retry.num-retries": "0"})
    py.append(name, [(1, "x")])
    stale = py.load(name)
    stale.manage_snapshots().create_branch(stale.current_snapshot().snapshot_id, "side").commit()
    (done,) = server.sql(f"ALTER TABLE {NAMESPACE}.{name} REWRITE MANIFESTS")
    assert done == {"rewritten_manifests": "2", "added_manifests": "1"}
    server.sql(f"OPTIMIZE {NAMESPACE}.{name}")
    vacuum(server, name)
    stale.append(py.arrow(name, [(2, "x")]), branch=branch)
    head = py.load(name).snapshot_by_name(branch)
    assert py.rows(name, head.snapshot_id) == [(n, "x") for n in range(3)]
    assert head.summary["total-records"] == "3"

    # It still loses to another writer.
    py.load(name).append(py.arrow(name, [(3, "x")]), branch=branch)
    server.sql(f"ALTER TABLE {NAMESPACE}.{name} REWRITE MANIFESTS")
    with pytest.raises(CommitFailedException):
        stale.append(py.arrow(name, [(4, "x")]), branch=branch)


def test_a_transaction_of_appends_does_not_fail_for_maintenance(server, py, name):
    overwritten(py, name, 1, **{"commit.retry.num-retries": "0"})
    py.append(name, [(1, "x")])
    with py.load(name).transaction() as appends:
        for number in (2, 3, 4):
            appends.append(py.arrow(name, [(number, "x")]))
        server.sql(f"OPTIMIZE {NAMESPACE}.{name}")
    last = py.load(name).snapshots()[-4:]
    assert [one.summary.operation.value for one in last] == ["replace", *["append"] * 3]
    assert ids_by_snapshot(py, name)[-4:] == [list(range(count)) for count in (2, 3, 4, 5)]
    assert [one.sequence_number - last[0].sequence_number for one in last] == [0, 1, 2, 3]

    # One that also deletes may have read what is gone.
    mixed = py.load(name).transaction()
    mixed.append(py.arrow(name, [(5, "x")]))
    mixed.delete("id = 2")
    server.sql(f"OPTIMIZE {NAMESPACE}.{name}")
    with pytest.raises(CommitFailedException):
        mixed.commit_transaction()


@pytest.fixture
def log(server, name):
    """Of a registered Delta table, which is published, and allows a short retention."""
    log = Log(server.lake / "own" / name)
    log.create(properties=LOOSE)
    server.sql(f"CREATE TABLE {NAMESPACE}.{name} USING DELTA LOCATION '{log.root.as_uri()}'")
    server.sql(f"ALTER TABLE {NAMESPACE}.{name} START PUBLISHING")
    return log


def ids_by_snapshot(py, name):
    return [[row[0] for row in py.rows(name, s.snapshot_id)] for s in py.load(name).snapshots()]


def test_it_deletes_what_delta_rs_would(server, name):
    folder = server.lake / "own" / name
    rows = pa.table({"id": [1, 2, 3], "part": ["a b", "50%", "x/y"]})
    write_deltalake(folder, rows, partition_by="part")
    write_deltalake(folder, rows, mode="overwrite")
    server.sql(f"CREATE TABLE {NAMESPACE}.{name} USING DELTA LOCATION '{folder.as_uri()}'")
    with pytest.raises(SqlError, match="allowShortRetention"):
        vacuum(server, name)
    server.sql(f"ALTER TABLE {NAMESPACE}.{name} SET TBLPROPERTIES ({next(iter(LOOSE))} = true)")
    theirs = DeltaTable(folder).vacuum(0, enforce_retention_duration=False)
    ours = [row["path"] for row in vacuum(server, name, "RETAIN 0 HOURS DRY RUN")]
    assert len(ours) == 3
    assert sorted(map(os.path.basename, ours)) == sorted(map(os.path.basename, theirs))
    vacuum(server, name)
    assert len(list(folder.rglob("part-*.parquet"))) == 3
    table = DeltaTable(folder)
    assert table.to_pyarrow_table().sort_by("id") == rows
    assert [entry["operation"] for entry in table.history(2)] == ["VACUUM END", "VACUUM START"]


def test_a_view_lets_go_unless_paused_and_copies_go_with_their_sources(server, py, log, name):
    log.commit(copied := log.add(with_ids(numbered([1]), 3, 1, 2)), plain := log.add(numbered([2])))
    assert sorted(ids_by_snapshot(py, name)[-1]) == [1, 2]
    server.sql(f"ALTER TABLE {NAMESPACE}.{name} PAUSE PUBLISHING")
    log.commit(remove(copied), remove(plain), log.add(numbered([3])))
    (done,) = vacuum(server, name)
    assert (done["deleted_files"], done["held_files"]) == ("0", "2")
    assert ids_by_snapshot(py, name)[-1] == [1, 2]

    server.sql(f"ALTER TABLE {NAMESPACE}.{name} RESUME PUBLISHING")
    assert vacuum(server, name)[0]["deleted_files"] == "2"
    assert not list(log.root.glob("_iceberg/data/*"))
    assert {tuple(ids) for ids in ids_by_snapshot(py, name)} == {(3,)}


@pytest.mark.parametrize("kind", ["registered", "dropped", "mounted"])
def test_a_shallow_clone_keeps_its_files(server, log, name, kind):
    log.commit(shared := log.add(numbered([1])), own := log.add(numbered([2])))
    clone = Log(server.lake / ("mounted" if kind == "mounted" else "own") / f"{name}_clone")
    clone.create()
    clone.commit(changed(shared, path=f"file:{log.root}//{shared['add']['path']}"))
    if kind != "mounted":
        server.sql(
            f"CREATE TABLE {NAMESPACE}.{name}_clone USING DELTA LOCATION '{clone.root.as_uri()}'"
        )
    if kind == "dropped":
        server.sql(f"DROP TABLE {NAMESPACE}.{name}_clone")
    log.commit(remove(shared), remove(own))
    assert vacuum(server, name)[0]["held_files"] == "1"
    assert [path.name for path in log.root.glob("*.parquet")] == [shared["add"]["path"]]

    clone.path(1).write_text("{")
    with pytest.raises(SqlError, match="nothing was deleted: cannot read another table"):
        vacuum(server, name)
    shutil.rmtree(clone.root)
    assert vacuum(server, name)[0]["deleted_files"] == "1"


@pytest.mark.parametrize("damage", ["lost", "cut"])
def test_nothing_goes_unless_the_log_is_read_whole(server, log, name, damage):
    vacuum(server, name)
    for n in range(2):
        log.commit(log.add(numbered([n])))
    victim = sorted(log.folder.glob("*.json"))[-2]
    victim.unlink() if damage == "lost" else victim.write_text(victim.read_text()[:-20])
    age(log.root, 8)
    with pytest.raises(SqlError):
        vacuum(server, name)
    assert len(list(log.root.glob("*.parquet"))) == 2


def test_an_external_table_takes_its_owner(server, log, name):
    other = Principal(server)
    other.grant("USE CATALOG, USE SCHEMA, SELECT, MODIFY", "CATALOG main")
    with pytest.raises(SqlError, match=r"MANAGE|owner"):
        server.sql(f"VACUUM {NAMESPACE}.{name}", other.token)
    server.sql(f"ALTER TABLE {NAMESPACE}.{name} OWNER TO {other.name}")
    assert server.sql(f"VACUUM {NAMESPACE}.{name}", other.token)[0]["deleted_files"] == "0"
