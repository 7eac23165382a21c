"""Streaming tables and materialized views, with real writers before them and readers after."""

import itertools
import json
import os
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
import test_compaction_rows as compaction
from deltalake import DeltaTable, write_deltalake
from lakehouse import VEND, Bucket, Lakehouse, fresh
from pyiceberg.exceptions import ForbiddenError

from tools.iceberg_java import upserting
from tools.processes import wait_for
from tools.program import SqlError, Tarn

from api import Api, path_of

PUBLISHED = "TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'iceberg')"
NO_RETENTION = "'tarn.vacuum.allowShortRetention' = 'true'"


class Lake:
    """The schema `s`, with the volume `raw`, and the mount `lake`."""

    def __init__(self, folder):
        self.folder, self.raw = folder, folder / "raw"
        self.raw.mkdir()
        (folder / "lake").mkdir()
        self.start()
        self.sql("CREATE SCHEMA s")
        self.sql(f"CREATE EXTERNAL LOCATION raw URL '{self.raw}'")
        self.sql(f"CREATE EXTERNAL VOLUME s.raw LOCATION '{self.raw}'")

    def start(self):
        self.server = Tarn().serve(self.folder, "--mount", f"main.lake={self.folder}/lake")

    def sql(self, statement):
        return self.server.sql(statement)

    def rows(self, query):
        return sorted(tuple(row.values()) for row in self.sql(query))

    def ids(self, table):
        return sorted(int(row["id"]) for row in self.sql(f"SELECT id FROM {table}"))

    def refresh(self, table):
        return self.sql(f"REFRESH TABLE {table}")[0]["outcome"]

    def described(self, table):
        return {r["col_name"]: r["data_type"] for r in self.sql(f"DESCRIBE EXTENDED {table}")}

    def location(self, table):
        return Path(self.described(table)["Location"].removeprefix("file://"))

    def jobs(self, table):
        return [job for job in self.sql("SHOW JOBS LIMIT 1000") if job["table"] == f"main.{table}"]

    def arrive(self, name, *rows):
        """A file appears whole, as it does in an object store."""
        (path := self.raw / name).parent.mkdir(exist_ok=True)
        (draft := self.folder / "draft").write_text("".join(json.dumps(r) + "\n" for r in rows))
        return draft.rename(path)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    made = Lake(tmp_path_factory.mktemp("streaming"))
    with made.server:
        yield made


def files(folder, options=""):
    path = f"/Volumes/main/s/raw/{folder}"
    return f"SELECT * FROM STREAM read_files('{path}', format => 'json'{options})"


def test_the_usual_statements_on_an_object_store(tarn, minio, tmp_path):
    with Lakehouse.start(tarn, minio, tmp_path) as house:
        _, url = house.location()
        for statement in ("CATALOG catalog", "SCHEMA catalog.schema", "SCHEMA main.default"):
            kind, name = statement.split()
            house.sql(f"CREATE {kind} IF NOT EXISTS {name}")
        house.sql(f"CREATE EXTERNAL VOLUME catalog.schema.raw LOCATION '{url}/raw'")
        interval = ",\n  'delta.universalFormat.compatibility.targetRefreshInterval' = '0 MINUTES'"
        for number, more in enumerate(["", interval]):
            house.put(f"{url}/raw/events/{number}.json", b'{"id": %d}\n' % number)
            house.sql(f"""CREATE OR REFRESH STREAMING TABLE my_events
TBLPROPERTIES (
  'delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '{url}/iceberg-compat/my_events/'{more}
)
AS SELECT * FROM STREAM read_files('/Volumes/catalog/schema/raw/events/');""")
        house.sql("REFRESH STREAMING TABLE my_events SYNC UNIFORM")
        copy = DeltaTable(f"{url}/iceberg-compat/my_events", storage_options=minio.storage_options)
        assert sorted(copy.to_pyarrow_table()["id"].to_pylist()) == [0, 1]

        # Not even an admin is vended the right to write one.
        house.sql("CREATE MATERIALIZED VIEW lake.v USING ICEBERG AS SELECT id FROM my_events")
        loaded = Api(house.server).ok("GET", path_of("lake.v"), headers=VEND)
        assert Bucket(loaded["config"]).powers(loaded["metadata-location"]) == {"read", "list"}
        view = house.server.catalog().load_table("lake.v")
        assert sorted(view.scan().to_arrow()["id"].to_pylist()) == [0, 1]
        with pytest.raises(ForbiddenError, match="only its refresh may write"):
            view.transaction().set_properties(a="b").commit_transaction()


def test_each_file_lands_once_and_its_columns_are_added(lake):
    first = lake.arrive("a/m.json", {"id": 1, "at": {"x": 1}})
    lake.sql(f"CREATE STREAMING TABLE s.a {PUBLISHED} AS {files('a')}")
    late = lake.arrive("a/a.json", {"id": 2, "at": {"y": "why"}, "new one": True}, {"id": "two"})
    os.utime(late, (0, 0))
    assert lake.refresh("s.a") == "inserted 2 rows"
    rows = lake.server.catalog().load_table("s.a").scan().to_arrow().to_pylist()
    assert {(row["id"], row["new one"], str(row["at"])) for row in rows} == {
        (1, None, "{'x': 1, 'y': None}"),
        (2, True, "{'x': None, 'y': 'why'}"),
        (None, None, "None"),
    }
    assert [json.loads(row["_rescued_data"])["id"] for row in rows if not row["id"]] == ["two"]

    # Nothing that has been read is read again, so it need not be readable.
    times = first.stat()
    first.write_bytes(b"\xff" * times.st_size)
    os.utime(first, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert lake.refresh("s.a").startswith("skipped")

    lake.arrive("a/m.json", {"id": 3})
    with pytest.raises(SqlError, match=r"m\.json in .* has changed since.*allowOverwrites"):
        lake.refresh("s.a")
    for choice, outcome in (("false", "inserted 0 rows"), ("true", "inserted 1 row")):
        query = files("a/", f", allowOverwrites => {choice}")
        assert lake.sql(f"CREATE OR REFRESH STREAMING TABLE s.a AS {query}") == [
            {"outcome": outcome}
        ]


def test_arrays_and_maps_outlast_a_second_file(lake):
    lake.arrive("n/1.json", {"l": [{"a": 1}], "tags": ["x"], "m": {"k": 1}})
    query = files("n", ", schemaHints => 'm MAP<STRING, INT>'")
    lake.sql(f"CREATE STREAMING TABLE s.nested AS {query}")
    lake.arrive("n/2.json", {"l": [{"b": 2}], "tags": ["y"], "m": {"k": 3}})
    assert lake.refresh("s.nested") == "inserted 1 row"
    assert lake.sql(
        "SELECT l[0].a, l[0].b, tags[0] AS t, m['k'] AS k FROM s.nested ORDER BY t"
    ) == [
        {"a": "1", "b": None, "t": "x", "k": "1"},
        {"a": None, "b": "2", "t": "y", "k": "3"},
    ]


def test_a_file_that_was_empty_is_new_once_it_is_written(lake):
    lake.arrive("e/1.json", {"id": 1})
    lake.arrive("e/2.json")
    lake.sql(f"CREATE STREAMING TABLE s.e AS {files('e')}")
    lake.arrive("e/2.json", {"id": 2})
    lake.refresh("s.e")
    assert lake.ids("s.e") == [1, 2]


def test_a_schema_that_is_stated_again_holds_or_is_refused(lake):
    def state(schema):
        query = files("r", f", schema => '{schema}'")
        lake.sql(f"CREATE OR REFRESH STREAMING TABLE s.r AS {query}")

    lake.arrive("r/1.json", {"id": 1, "at": {"x": 1}})
    state("id INT, at STRUCT<x: INT>")
    lake.arrive("r/2.json", {"id": 2, "at": {"y": 3}, "more": 4})
    with pytest.raises(SqlError, match=r"at\.x has been read as .*OR REPLACE"):
        state("id INT, at STRUCT<x: ARRAY<INT>>")
    state("more INT, id INT, at STRUCT<y: INT, x: INT>")
    query = "SELECT at.y, more, _rescued_data FROM s.r WHERE id = 2"
    assert lake.rows(query) == [("3", "4", None)]


def test_a_view_of_files_follows_them_and_keeps_its_rows_if_they_go(lake):
    file = lake.arrive("v/1.json", {"id": 1})
    lake.sql("CREATE MATERIALIZED VIEW s.v AS FROM read_files('/Volumes/main/s/raw/v')")
    assert lake.refresh("s.v").startswith("skipped")
    lake.arrive("v/1.json", {"id": 22})
    lake.refresh("s.v")
    file.unlink()
    with pytest.raises(SqlError, match="there are no files"):
        lake.refresh("s.v")
    assert lake.ids("s.v") == [22]


def test_a_source_that_is_restored_from_a_backup_is_noticed(lake, tmp_path):
    source = lake.folder / "lake/restored"
    write_deltalake(source, pa.table({"id": [0]}))
    shutil.copytree(source, tmp_path / "backup")
    write_deltalake(source, pa.table({"id": [1]}), mode="append")
    lake.sql("CREATE STREAMING TABLE s.restored AS SELECT * FROM STREAM lake.restored")
    lake.sql("CREATE MATERIALIZED VIEW s.restored_view AS FROM lake.restored")
    shutil.rmtree(source)
    shutil.copytree(tmp_path / "backup", source)
    write_deltalake(source, pa.table({"id": [2]}), mode="append")
    with pytest.raises(SqlError, match="rolled back"):
        lake.refresh("s.restored")
    lake.refresh("s.restored_view")
    assert lake.ids("s.restored_view") == [0, 2]


def test_files_are_not_read_by_a_layout_that_an_overwrite_gave_later(lake):
    source, rows = lake.folder / "lake/repartitioned", pa.table({"id": [1], "day": ["mon"]})
    write_deltalake(source, rows, partition_by=["day"])
    query = "SELECT * FROM STREAM lake.repartitioned WITH (skipChangeCommits)"
    lake.sql(f"CREATE STREAMING TABLE s.repartitioned AS {query}")
    write_deltalake(source, rows, mode="append")
    # delta-rs cannot change partitions, so this is the commit that Spark's overwriteSchema makes.
    log = source / "_delta_log"
    actions = [json.loads(line) for line in (log / f"{0:020}.json").read_text().splitlines()]
    (metadata,) = [action["metaData"] for action in actions if "metaData" in action]
    commit = [{"metaData": metadata | {"partitionColumns": []}}] + [
        {"remove": {"path": str(file.relative_to(source)), "dataChange": True}}
        for file in source.glob("day=*/*.parquet")
    ]
    (log / f"{2:020}.json").write_text("".join(json.dumps(action) + "\n" for action in commit))
    with pytest.raises(SqlError, match="it was replaced"):
        lake.refresh("s.repartitioned")


@pytest.mark.parametrize("using", ["DELTA", "ICEBERG"])
def test_progress_outlasts_maintenance_and_stays_small(lake, using):
    name = fresh("t")
    lake.arrive(f"{name}/old.json", {"id": -1})
    query = files(name, ", includeExistingFiles => false, maxFilesPerTrigger => 1")
    lake.sql(
        f"CREATE STREAMING TABLE s.{name} USING {using} TBLPROPERTIES ({NO_RETENTION}) AS {query}"
    )
    for number in range(12):
        lake.arrive(f"{name}/{number}.json", {"id": number})
    assert lake.refresh(f"s.{name}") == "inserted 12 rows"
    lake.sql(f"OPTIMIZE s.{name}")
    lake.sql(f"VACUUM s.{name} RETAIN 0 HOURS")
    lake.arrive(f"{name}/12.json", {"id": 12})
    assert lake.refresh(f"s.{name}") == "inserted 1 row"
    assert lake.ids(f"s.{name}") == list(range(13))
    location = lake.location(f"s.{name}")
    assert len(list((location / "_tarn_progress").iterdir())) <= 4
    if using == "DELTA":
        assert DeltaTable(location).transaction_version("tarn.progress") > 0


def test_a_source_whose_history_is_gone_is_an_error(lake):
    source = lake.folder / "lake/cleaned"
    write_deltalake(source, pa.table({"id": [0]}))
    lake.sql(f"CREATE TABLE s.expired USING ICEBERG TBLPROPERTIES ({NO_RETENTION}) AS SELECT 0 id")
    lake.sql("CREATE STREAMING TABLE s.of_delta AS SELECT * FROM STREAM lake.cleaned")
    lake.sql("CREATE STREAMING TABLE s.of_iceberg AS SELECT * FROM STREAM s.expired")
    for number in (1, 2):
        write_deltalake(source, pa.table({"id": [number]}), mode="append")
        lake.sql(f"INSERT INTO s.expired VALUES ({number})")
    DeltaTable(source).optimize.compact()
    DeltaTable(source).vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(SqlError, match=r"vacuumed.*REFRESH \.\.\. FULL"):
        lake.refresh("s.of_delta")
    DeltaTable(source).create_checkpoint()
    for version in (0, 1):
        (source / f"_delta_log/{version:020}.json").unlink()
    lake.sql("VACUUM s.expired RETAIN 0 HOURS")
    for table in ("s.of_delta", "s.of_iceberg"):
        with pytest.raises(SqlError, match=r"history no longer reaches.*REFRESH \.\.\. FULL"):
            lake.refresh(table)
        lake.sql(f"REFRESH STREAMING TABLE {table} FULL")
        assert lake.ids(table) == [0, 1, 2]

    # The snapshot that was read last may expire, and so may the compactions that follow it.
    lake.sql("INSERT INTO s.expired VALUES (3)")
    lake.sql("VACUUM s.expired RETAIN 0 HOURS")
    assert lake.refresh("s.of_iceberg") == "inserted 1 row"
    lake.sql("OPTIMIZE s.expired")
    lake.sql("VACUUM s.expired RETAIN 0 HOURS")
    assert lake.refresh("s.of_iceberg") == "inserted 0 rows"


def test_schedules_and_triggers_run_by_themselves(lake):
    lake.sql("CREATE TABLE s.source (id INT)")
    schedules = {
        "s.flowing": "STREAMING TABLE $ TRIGGER CONTINUOUS AS SELECT * FROM STREAM s.source",
        "s.timed": "STREAMING TABLE $ SCHEDULE EVERY 1 SECOND AS SELECT * FROM STREAM s.source",
        "s.cron": "MATERIALIZED VIEW $ SCHEDULE REFRESH CRON '* * * * * ?' AS FROM s.source",
        "s.after": "MATERIALIZED VIEW $ TRIGGER ON UPDATE AT MOST EVERY INTERVAL 1 SECOND "
        "AS FROM s.flowing",
    }
    for name, statement in schedules.items():
        lake.sql("CREATE " + statement.replace("$", name))
    lake.sql("CREATE MATERIALIZED VIEW s.asked SCHEDULE EVERY 2 WEEKS AS FROM s.source")
    lake.sql("INSERT INTO s.source VALUES (1)")
    lake.sql("REFRESH MATERIALIZED VIEW s.asked ASYNC")
    for name in [*schedules, "s.asked"]:
        wait_for(lambda name=name: lake.ids(name) == [1], f"{name} to be refreshed")
    assert "TRIGGER CONTINUOUS" in {job["reason"] for job in lake.jobs("s.flowing")}
    for name in schedules:
        lake.sql(f"DROP TABLE {name}")

    def waiting():
        return [job["reason"] for job in lake.jobs("s.asked") if job["state"] == "waiting"]

    wait_for(lambda: waiting() == ["EVERY 2 WEEKS"], "the next refresh to be planned")
    lake.sql("ALTER MATERIALIZED VIEW s.asked ALTER SCHEDULE EVERY 3 HOURS")
    assert lake.described("s.asked")["Refresh Schedule"] == "EVERY 3 HOURS"
    wait_for(lambda: waiting() == ["EVERY 3 HOURS"], "it to be planned anew")
    for _ in range(12):
        lake.refresh("s.asked")
    assert len(lake.jobs("s.asked")) == 10 + 1


def test_a_trigger_follows_files_that_only_a_view_may_read(lake):
    lake.arrive("w/1.json", {"id": 1})
    lake.sql("CREATE VIEW s.window AS SELECT id FROM read_files('/Volumes/main/s/raw/w')")
    lake.sql("CREATE MATERIALIZED VIEW s.pane TRIGGER CONTINUOUS AS FROM s.window")
    lake.sql("CREATE USER ann")
    for grant in ("USE CATALOG ON CATALOG main", "USE SCHEMA ON SCHEMA s", "SELECT ON s.window"):
        lake.sql(f"GRANT {grant} TO ann")
    lake.sql("ALTER MATERIALIZED VIEW s.pane OWNER TO ann")
    for number in (2, 3, 4):  # the change of owner itself brings refreshes
        lake.arrive(f"w/{number}.json", {"id": number})
        wait_for(lambda number=number: number in lake.ids("s.pane"), f"file {number}")
    lake.sql("DROP TABLE s.pane")


@pytest.mark.soak
def test_upserts_keep_the_highest_sequence_however_they_come(lake, seed, scale):
    rng, name = random.Random(seed), fresh("events")
    versions = [(key, f"v{seq}", seq, rng.random() < 0.3) for key in range(12) for seq in range(6)]
    events = rng.choices(versions, k=60 * scale)
    options = "'delta.enableDeletionVectors' = 'true', 'delta.enableRowTracking' = 'true'"
    seen = []
    for batch in itertools.batched(events, 8):
        columns = ["id", "name", "seq", "gone"]
        rows = pa.table(list(zip(*batch, strict=True)), names=columns)
        write_deltalake(lake.folder / "lake" / name, rows, mode="append")
        seen += batch
        if len(seen) < len(events) and rng.random() < 0.3:
            continue
        lake.sql(
            f"CREATE OR REFRESH STREAMING TABLE s.{name} TBLPROPERTIES ({options}) FLOW AUTO CDC "
            f"FROM STREAM lake.{name} KEYS (id) APPLY AS DELETE WHEN gone SEQUENCE BY seq "
            "COLUMNS * EXCEPT (seq, gone)"
        )
        last = {event[0]: event for event in sorted(seen, key=lambda event: event[2])}
        want = sorted((str(key), text) for key, text, _, gone in last.values() if not gone)
        assert lake.rows(f"FROM s.{name}") == want


@pytest.mark.parametrize("key", ["a:b", b"\xff\x00", Decimal("-0.10"), datetime(1969, 1, 1)])
def test_an_equality_delete_deletes_its_key(lake, key):
    bronze = compaction.Table(lake.server, {"k": pa.scalar(key).type})
    bronze.append((1, key), (2, None))
    bronze.sql(
        "CREATE STREAMING TABLE $t_silver FLOW AUTO CDC FROM STREAM $t KEYS (k) SEQUENCE BY id"
    )
    bronze.delete_equal("k", [key])
    bronze.append((0, key))
    lake.refresh(f"{bronze.name}_silver")
    assert lake.ids(f"{bronze.name}_silver") == [2]


def test_an_equality_delete_in_another_partition_deletes_nothing(lake):
    bronze = compaction.Table(lake.server, {"p": pa.string()})
    bronze.py.update_spec().add_identity("p").commit()
    bronze.append((1, "new"), (2, "old"))
    bronze.sql(
        "CREATE STREAMING TABLE $t_silver FLOW AUTO CDC FROM STREAM $t KEYS (id) SEQUENCE BY id"
    )
    bronze.delete_equal("id", [1, 2], ["old"])
    lake.refresh(f"{bronze.name}_silver")
    assert lake.ids(f"{bronze.name}_silver") == [1]


@pytest.mark.jvm
def test_upserts_from_flinks_writer(lake, tmp_path):
    lake.sql("CREATE TABLE s.bronze (id BIGINT NOT NULL, name STRING, seq BIGINT) USING ICEBERG")
    lake.sql("INSERT INTO s.bronze VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 1)")
    flow = "FLOW AUTO CDC FROM {} KEYS (id) SEQUENCE BY seq COLUMNS * EXCEPT (seq)"
    direct, nested = flow.format("STREAM s.bronze"), flow.format("(SELECT * FROM STREAM s.bronze)")
    lake.sql(f"CREATE STREAMING TABLE s.silver {PUBLISHED} TRIGGER CONTINUOUS {direct}")
    lake.sql(f"CREATE STREAMING TABLE s.at_once {direct}")
    lake.sql(f"CREATE STREAMING TABLE s.inner_query {nested}")
    lake.sql("CREATE STREAMING TABLE s.appended AS SELECT * FROM STREAM s.bronze")

    def silver():
        rows = lake.server.catalog().load_table("s.silver").scan().to_arrow().to_pylist()
        return {row["id"]: row["name"] for row in rows}

    checkpoints = {
        "1=A=5,4=d=1,4=D=2,6=f=1,6": {1: "A", 2: "b", 3: "c", 4: "D"},
        "1=late=3,2,3=same=1": {1: "A", 3: "same", 4: "D"},
        "2=late=0,4,5=e=1": {1: "A", 3: "same", 5: "e"},
        "4=back=3": {1: "A", 3: "same", 4: "back", 5: "e"},
    }
    with upserting(lake.server.rest_uri, lake.server.token, "s.bronze", tmp_path) as commit:
        for checkpoint, want in checkpoints.items():
            commit(checkpoint)
            wait_for(lambda want=want: silver() == want, f"the upserts {checkpoint}")
    lake.sql("OPTIMIZE s.bronze")
    for table in ("s.at_once", "s.inner_query"):
        lake.refresh(table)
        assert {int(key): name for key, name in lake.rows(f"FROM {table}")} == want
    with pytest.raises(SqlError, match=r"deleted or changed rows.*AUTO CDC"):
        lake.refresh("s.appended")


@pytest.mark.soak
def test_files_that_arrive_while_the_server_is_killed_land_once(tmp_path, seed, scale):
    rng, lake, stopping = random.Random(seed), Lake(tmp_path), threading.Event()
    written = []

    def produce():
        names = random.Random(seed)
        while not stopping.wait(0.03):
            ids = range(len(written), len(written) + 5)
            # Now and then a new column comes, which takes commits of its own.
            rows = [{"id": n, f"c{n // 400}": n} for n in ids]
            lake.arrive(f"in/{names.getrandbits(64):x}.json", *rows)
            written.extend(ids)

    def progress():
        return set((location / "_tarn_progress").glob("*")), set(location.glob("_delta_log/*.json"))

    lake.arrive("in/first.json", {"id": -1})
    lake.sql(f"CREATE STREAMING TABLE s.t TRIGGER CONTINUOUS AS {files('in')}")
    location, cut_short = lake.location("s.t"), 0
    with ThreadPoolExecutor(1) as pool:
        producing = pool.submit(produce)
        try:
            for kill in range(50 if scale > 1 else 3):
                # A refresh makes its folder before it writes a row, and commits soon after.
                before, deadline = progress(), time.monotonic() + 60
                while (now := progress())[0] <= before[0]:
                    assert time.monotonic() < deadline, lake.jobs("s.t")
                    time.sleep(0.001)
                time.sleep(rng.expovariate(50) if kill else 0)
                lake.server.kill()
                cut_short += progress()[1] == now[1]
                lake.start()
            stopping.set()
            producing.result()
            lake.refresh("s.t")
        finally:
            stopping.set()
            lake.server.stop()
    print(f"{len(written) // 5} files; {cut_short} kills came before their refresh's commit")
    assert sorted(DeltaTable(location).to_pyarrow_table()["id"].to_pylist()) == [-1, *written]
