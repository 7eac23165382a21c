"""OPTIMIZE and predictive optimization, judged by what other engines then read."""

import time
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

import engines as clients
from engines import NAMESPACE
from tables import local, was_packed

HISTORY = "system.storage.predictive_optimization_operations_history"
FORMATS = ["delta", "iceberg"]


class Lake:
    def __init__(self, server):
        self.server, self.catalog = server, server.catalog()
        server.sql(f"CREATE SCHEMA main.{NAMESPACE}")

    def create(self, definition):
        name = f"{NAMESPACE}.t_{uuid.uuid4().hex[:8]}"
        self.sql(f"CREATE TABLE {name} {definition}")
        return name

    def sql(self, statement):
        return self.server.sql(statement)

    def files(self, name):
        """As delta-rs or PyIceberg finds them."""
        (detail,) = self.sql(f"DESCRIBE DETAIL {name}")
        if detail["format"] == "delta":
            return {local(url) for url in DeltaTable(detail["location"]).file_uris()}
        tasks = self.catalog.load_table(name).scan().plan_files()
        return {local(task.file.file_path) for task in tasks}

    def described(self, name):
        return {row["col_name"]: row["data_type"] for row in self.sql(f"DESCRIBE EXTENDED {name}")}

    def runs(self, name):
        table = name.partition(".")[2]
        return self.sql(f"SELECT * FROM {HISTORY} WHERE table_name = '{table}' ORDER BY start_time")

    def await_run(self, name, operation):
        return self.server.wait_until(
            lambda: [run for run in self.runs(name) if run["operation_type"] == operation],
            f"{operation} of {name}",
        )[0]


@pytest.fixture(scope="module")
def lake(tarn, tmp_path_factory):
    with tarn.serve(tmp_path_factory.mktemp("server")) as server:
        yield Lake(server)


@pytest.fixture(scope="module")
def eager(tarn, tmp_path_factory):
    flags = ["--maintenance-interval", "100ms", "--maintenance-cpu", "100"]
    with tarn.serve(tmp_path_factory.mktemp("server"), *flags) as server:
        yield Lake(server)


def points(first, count):
    """Scattered evenly over a square, with the second column skewed and as text."""
    return (
        "SELECT id, id * 7919 % 1009 AS x, "
        "lpad(CAST(CAST(pow(id * 104729 % 997, 3) AS BIGINT) AS STRING), 10, '0') AS y "
        f"FROM range({first}, {first + count})"
    )


def share_holding(files, column, value):
    tables = [pq.read_table(file, columns=[column])[column].to_pylist() for file in files]
    return sum(min(values) <= value <= max(values) for values in tables) / len(files)


@pytest.mark.parametrize("using", FORMATS)
def test_clustering_narrows_every_key_and_then_leaves_files_alone(lake, using):
    size = "delta.targetFileSize" if using == "delta" else "write.target-file-size-bytes"
    name = lake.create(f"USING {using} TBLPROPERTIES ('{size}' = 16000) AS {points(0, 100_000)}")
    lake.sql(f"ALTER TABLE {name} CLUSTER BY (x, y)")
    lake.sql(f"OPTIMIZE {name}")
    clustered = lake.files(name)
    assert len(clustered) >= 16
    assert share_holding(clustered, "x", 300) <= 0.4
    assert share_holding(clustered, "y", f"{100**3:010}") <= 0.4
    ids = pa.concat_tables(pq.read_table(file, columns=["id"]) for file in clustered)["id"]
    assert sorted(ids.to_pylist()) == list(range(100_000))

    lake.sql(f"INSERT INTO {name} {points(100_000, 1000)}")
    lake.sql(f"ALTER TABLE {name} CLUSTER BY (y, id)")
    assert lake.sql(f"OPTIMIZE {name}")[0]["num_files_removed"] == "1"
    assert clustered < lake.files(name)

    lake.sql(f"OPTIMIZE {name} FULL")
    assert clustered.isdisjoint(lake.files(name))
    assert share_holding(lake.files(name), "id", 30_000) <= 0.4


@pytest.mark.parametrize("version", [2, 3])
def test_compaction_folds_in_sparks_deletes_and_keeps_row_lineage(lake, minio, spark, version):
    engine = clients.Spark(lake.server, minio, spark)
    name = lake.create(
        "(id BIGINT, name STRING) USING iceberg TBLPROPERTIES "
        f"('format-version' = {version}, 'write.delete.mode' = 'merge-on-read')"
    )
    table = name.partition(".")[2]
    for first in (0, 10):
        engine.run(f"INSERT INTO $t SELECT id, 'x' FROM range({first}, {first + 3})", table)
    engine.delete(table, 11)
    rows = "SELECT *" + ", _row_id, _last_updated_sequence_number" * (version == 3) + " FROM $t"
    before = sorted(engine.run(rows, table))
    assert len(before) == 5
    assert engine.run("SELECT * FROM $t.delete_files", table)

    lake.sql(f"OPTIMIZE {name}")
    assert sorted(engine.run(rows, table)) == before
    assert [row.content for row in engine.run("SELECT * FROM $t.files", table)] == [0]

    engine.run("INSERT INTO $t SELECT id, 'y' FROM range(20, 5020)", table)
    before = sorted(engine.run(rows, table))
    lake.sql(f"OPTIMIZE {name}")
    assert sorted(engine.run(rows, table)) == before
    assert [was_packed(file) for file in lake.files(name)] == [True]


def test_compaction_folds_in_deletion_vectors_and_keeps_row_ids(lake, spark):
    name = lake.create(
        "(id BIGINT) TBLPROPERTIES "
        "('delta.enableDeletionVectors' = true, 'delta.enableRowTracking' = true)"
    )
    for statement in ("INSERT INTO {} VALUES (1), (2)", "INSERT INTO {} VALUES (3), (4)"):
        lake.sql(statement.format(name))
    lake.sql(f"DELETE FROM {name} WHERE id = 3")
    location = lake.sql(f"DESCRIBE DETAIL {name}")[0]["location"]
    rows = f"SELECT id, _metadata.row_id, _metadata.row_commit_version FROM delta.`{location}`"
    before = sorted(spark.sql(rows).collect())
    assert [row.id for row in before] == [1, 2, 4]

    lake.sql(f"OPTIMIZE {name}")
    assert sorted(spark.sql(rows).collect()) == before
    (file,) = spark.sql(rows).inputFiles()
    assert pq.read_metadata(local(file)).num_rows == 3

    lake.sql(f"INSERT INTO {name} SELECT id FROM range(10, 5010)")
    before = sorted(spark.sql(rows).collect())
    lake.sql(f"OPTIMIZE {name}")
    assert sorted(spark.sql(rows).collect()) == before
    assert [was_packed(local(file)) for file in spark.sql(rows).inputFiles()] == [True]


def feed(lake, name, commits):
    for n in range(commits):
        lake.sql(f"INSERT INTO {name} VALUES ({n})")


@pytest.mark.parametrize("using", FORMATS)
def test_only_managed_tables_that_allow_it_look_after_themselves(eager, using):
    schema = f"off_{using}"
    eager.sql(f"CREATE SCHEMA {schema}")
    eager.sql(f"ALTER SCHEMA {schema} DISABLE PREDICTIVE OPTIMIZATION")
    off, on = f"{schema}.off_{using}", f"{schema}.on_{using}"
    for name in (off, on):
        eager.sql(f"CREATE TABLE {name} (id BIGINT) USING {using}")
    eager.sql(f"ALTER TABLE {on} ENABLE PREDICTIVE OPTIMIZATION")
    external = f"{NAMESPACE}.external_{using}"
    folder = (eager.server.home / "storage" / external).as_uri()
    if using == "delta":
        eager.sql(f"CREATE TABLE {external} (id BIGINT) LOCATION '{folder}'")
    else:
        eager.catalog.create_table(external, pa.schema({"id": pa.int64()}), location=folder)
    for name in (off, external, on):
        feed(eager, name, 8)

    run = eager.await_run(on, "COMPACTION")
    assert (run["operation_status"], run["reason"][:13]) == ("SUCCESSFUL", "8 small files")
    assert [len(eager.files(name)) for name in (on, off, external)] == [1, 8, 8]
    assert f"{schema}.on_{using}" in str(eager.sql("SHOW JOBS"))
    inherited = f"DISABLE (inherited from SCHEMA main.{schema})"
    assert eager.described(off)["Predictive Optimization"] == inherited


def test_auto_takes_its_keys_from_sql_and_from_clients_plans(eager):
    name = eager.create(f"USING iceberg CLUSTER BY AUTO AS {points(0, 1000)}")
    eager.sql(f"ALTER TABLE {name} DISABLE PREDICTIVE OPTIMIZATION")
    planned = eager.server.catalog(**{"scan-planning-mode": "server"}).load_table(name)
    for n in range(6):
        eager.sql(f"SELECT count(*) FROM {name} WHERE x = {n}")
        planned.scan(row_filter=f"id < {n}").plan_files()
    eager.sql(f"ALTER TABLE {name} INHERIT PREDICTIVE OPTIMIZATION")
    eager.sql(f"SELECT count(*) FROM {name} WHERE x = 7 AND y = 'rarely'")

    run = eager.await_run(name, "AUTO_CLUSTERING_COLUMN_SELECTION")
    assert "x,id" in run["operation_metrics"]
    assert eager.sql(f"DESCRIBE DETAIL {name}")[0]["clusteringColumns"] == '["x","id"]'


def test_lineage_shows_engines_that_read_and_write_over_rest(lake):
    name = lake.create("(id BIGINT) USING iceberg")
    lake.catalog.load_table(name).append(pa.table({"id": [1]}))
    rows = lake.sql(
        "SELECT source_table_full_name AS source, target_table_full_name AS target, created_by "
        "FROM system.access.table_lineage WHERE entity_type = 'ICEBERG_REST' AND "
        f"'main.{name}' IN (source_table_full_name, target_table_full_name) ORDER BY 1"
    )
    assert [tuple(row.values()) for row in rows] == [
        (None, f"main.{name}", "admin"),
        (f"main.{name}", None, "admin"),
    ]


def test_the_audit_is_kept_for_as_long_as_the_operator_says(serve):
    server = serve("--audit-retention", "1s")
    server.sql("CREATE SCHEMA forgotten")
    server.wait_until(lambda: "forgotten" not in str(server.sql("SHOW AUDIT")), "the audit to go")
    assert "expire audit" in str(server.sql("SHOW JOBS"))


@pytest.mark.soak
@pytest.mark.parametrize("using", FORMATS)
def test_a_table_that_is_fed_all_the_time_keeps_few_files(request, serve, using):
    """The long form commits each second for ten minutes, under the default settings."""
    long = request.config.option.long
    lake = Lake(serve() if long else serve("--maintenance-interval", "200ms"))
    name, commits = lake.create(f"(id BIGINT) USING {using}"), 600 if long else 60
    for n in range(commits):
        lake.sql(f"INSERT INTO {name} VALUES ({n})")
        time.sleep(1 if long else 0)
    print(f"{len(lake.files(name))} files after {commits} commits")
    lake.server.wait_until(lambda: len(lake.files(name)) <= 16, "a compaction")
    ids = pa.concat_tables(map(pq.read_table, lake.files(name)))["id"]
    assert sorted(ids.to_pylist()) == list(range(commits))
