"""Engines write tables that Tarn owns, and each reads what the others wrote."""

import contextlib
import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.minio import BUCKET
from tools.trino import Trino

import engines as clients
from engines import JAVA_SOURCES, NAMESPACE, java

jvm = pytest.mark.jvm
WRITERS = [
    "pyiceberg",
    "duckdb",
    pytest.param("spark", marks=jvm),
    pytest.param("trino", marks=jvm),
]


@pytest.fixture(scope="module")
def servers(tarn, minio, tmp_path_factory):
    flags = {"disk": [], "s3": ["--storage", f"s3://{BUCKET}/storage"]}
    with contextlib.ExitStack() as stack:
        found = {
            kind: stack.enter_context(tarn.serve(tmp_path_factory.mktemp("server"), *flags[kind]))
            for kind in flags
        }
        for server in found.values():
            server.catalog().create_namespace(NAMESPACE)
        yield found


@pytest.fixture(scope="module")
def engines_on(request, servers, minio, tmp_path_factory):
    """Each storage's engines. Spark and Trino join in once the run has a test of theirs here."""
    found = {
        kind: {
            "pyiceberg": clients.PyIceberg(server, minio),
            "duckdb": clients.DuckDB(server, minio),
        }
        for kind, server in servers.items()
    }
    ours = [item for item in request.session.items if item.module is request.module]
    if not any(item.get_closest_marker("jvm") for item in ours):
        yield found
        return
    session = request.getfixturevalue("spark")
    catalogs = {f"tarn_{s.port}": clients.Trino.catalog_file(s, minio) for s in servers.values()}
    with Trino(tmp_path_factory.mktemp("trino"), catalogs) as node:
        for kind, server in servers.items():
            found[kind]["spark"] = clients.Spark(server, minio, session)
            found[kind]["trino"] = clients.Trino(server, node)
        yield found


@pytest.fixture
def engines(engines_on):
    return engines_on["disk"]


@pytest.fixture
def name():
    return f"t_{uuid.uuid4().hex[:8]}"


def expect(engines, table, rows, snapshot_id=None):
    found = {reader: engine.rows(table, snapshot_id) for reader, engine in engines.items()}
    assert found == dict.fromkeys(engines, sorted(rows))


def metadata(engines, table):
    return engines["pyiceberg"].load(table).metadata


@pytest.mark.parametrize("storage", ["disk", "s3"])
@pytest.mark.parametrize("writer", WRITERS)
def test_every_engine_reads_each_step_of_a_tables_life(engines_on, name, writer, storage):
    engines = engines_on[storage]
    engine = engines[writer]
    engine.create(name)
    expect(engines, name, [])

    first = [(1, "a"), (2, "b"), (3, "c")]
    engine.append(name, first)
    first_id = metadata(engines, name).current_snapshot_id
    engine.delete(name, 2)
    engine.merge(name, [(3, "C"), (4, "d")])
    expect(engines, name, [(1, "a"), (3, "C"), (4, "d")])

    engine.evolve(name)
    engine.partition(name)
    engine.append(name, [(5, "e", 50), (6, "f", 60)])
    expect(
        engines, name, [(1, "a", None), (3, "C", None), (4, "d", None), (5, "e", 50), (6, "f", 60)]
    )
    evolved = metadata(engines, name)
    assert evolved.schema().column_names == ["id", "label", "score"]
    assert [str(field.transform) for field in evolved.spec().fields] == ["bucket[2]"]
    expect(engines, name, first, first_id)


@pytest.mark.parametrize("storage", ["disk", "s3"])
def test_engines_take_turns_at_one_table(engines_on, name, storage):
    engines = engines_on[storage]
    engines["duckdb"].create(name)
    engines["pyiceberg"].append(name, [(0, "first"), (1, "first")])
    rows = {0: "first", 1: "first"}
    for turn, (writer, engine) in enumerate(engines.items(), start=1):
        engine.append(name, [(turn + 1, writer), (-turn, writer)])
        engine.delete(name, turn)
        engine.merge(name, [(0, writer)])
        rows |= {turn + 1: writer, -turn: writer, 0: writer}
        del rows[turn]
        expect(engines, name, rows.items())


@jvm
def test_format_1_is_written_and_upgraded(engines, name):
    engines["pyiceberg"].create(name, format_version=1)
    for id, writer in enumerate(["pyiceberg", "spark", "trino"]):
        engines[writer].append(name, [(id, writer), (-1, writer)])
    assert metadata(engines, name).format_version == 1
    assert len(engines["duckdb"].rows(name)) == 6
    engines["spark"].run("ALTER TABLE $t SET TBLPROPERTIES ('format-version' = 2)", name)
    engines["trino"].delete(name, -1)
    expect(engines, name, [(0, "pyiceberg"), (1, "spark"), (2, "trino")])


@jvm
def test_format_3_keeps_row_ids_through_every_writer(engines, name):
    spark = engines["spark"]
    spark.create(name, format_version=3)
    for turn, writer in enumerate(["spark", "trino", "duckdb"]):
        engines[writer].append(name, [(2 * turn, writer), (2 * turn + 1, writer)])
    before = dict(spark.run("SELECT id, _row_id FROM $t", name))
    assert sorted(before.values()) == list(range(6))
    spark.merge(name, [(2, "merged")])
    engines["trino"].delete(name, 5)
    engines["duckdb"].delete(name, 1)
    expect(engines, name, [(0, "spark"), (2, "merged"), (3, "trino"), (4, "duckdb")])
    assert dict(spark.run("SELECT id, _row_id FROM $t", name)).items() <= before.items()


@jvm
def test_an_upgrade_to_format_3_brings_row_ids_and_defaults(engines, name):
    spark, trino = engines["spark"], engines["trino"]
    trino.create(name)
    trino.append(name, [(1, "a"), (2, "b"), (3, "c")])
    trino.delete(name, 1)
    trino.run("ALTER TABLE $t SET PROPERTIES format_version = 3", name)
    spark.merge(name, [(2, "B"), (4, "d")])
    trino.run("ALTER TABLE $t ADD COLUMN score int DEFAULT 7", name)
    expect(engines, name, [(2, "B", 7), (3, "c", 7), (4, "d", 7)])
    row_ids = {row_id for (row_id,) in spark.run("SELECT _row_id FROM $t", name)}
    assert len(row_ids) == 3
    assert max(row_ids) < metadata(engines, name).next_row_id


@jvm
def test_racing_engines_lose_no_append(engines, name):
    engines["spark"].create(name)
    engines["spark"].run("ALTER TABLE $t SET TBLPROPERTIES ('commit.retry.num-retries' = 20)", name)
    writers = ["spark", "trino", "spark", "trino"]
    rows = [[(3 * i + j, writer) for j in range(3)] for i, writer in enumerate(writers)]

    def write(own_rows):
        for row in own_rows:
            engines[row[1]].append(name, [row])

    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(write, rows))
    expect(engines, name, itertools.chain(*rows))


@jvm
def test_trino_sorts_replaces_renames_and_registers(engines, name):
    trino, renamed = engines["trino"], f"{name}_renamed"
    trino.run("CREATE TABLE $t WITH (sorted_by = ARRAY['x']) AS SELECT 1 AS x", name)
    assert [field.source_id for field in metadata(engines, name).sort_order().fields] == [1]
    trino.run("CREATE OR REPLACE TABLE $t AS SELECT 'a' AS y, 2 AS z", name)
    trino.run(f"ALTER TABLE $t RENAME TO {trino.prefix}.{renamed}", name)
    expect(engines, renamed, [("a", 2)])

    file = engines["pyiceberg"].load(renamed).metadata_location
    trino.sql(f"CALL {trino.catalog}.system.unregister_table('{NAMESPACE}', '{renamed}')")
    spark = engines["spark"]
    spark.sql(f"CALL {spark.catalog}.system.register_table('{NAMESPACE}.{name}', '{file}')")
    engines["duckdb"].append(name, [("b", 3)])
    expect(engines, name, [("a", 2), ("b", 3)])


@jvm
@pytest.mark.parametrize(("writer", "purge"), [("spark", "PURGE"), ("trino", "")])
def test_a_purged_table_can_be_recovered(engines, name, writer, purge):
    engines[writer].create(name)
    engines[writer].append(name, [(1, "a")])
    file = engines["pyiceberg"].load(name).metadata_location
    engines[writer].run(f"DROP TABLE $t {purge}", name)
    engines["pyiceberg"].catalog.register_table((NAMESPACE, name), file)
    expect(engines, name, [(1, "a")])


@pytest.mark.parametrize("writer", WRITERS[1:])
def test_awkward_names_mean_the_same_to_every_engine(engines, name, writer):
    table = f"{name} a+b/c%20é"

    def spelt(reader):
        return {"pyiceberg": table, "spark": f"`{table}`"}.get(reader, f'"{table}"')

    engines[writer].create(spelt(writer))
    engines[writer].append(spelt(writer), [(1, "a")])
    found = {reader: engine.rows(spelt(reader)) for reader, engine in engines.items()}
    assert found == {reader: [(1, "a")] for reader in engines}
    engines[writer].run("DROP TABLE $t", spelt(writer))
    assert not engines["pyiceberg"].catalog.table_exists((NAMESPACE, table))


@jvm
def test_save_as_table_creates_appends_and_replaces(engines, name):
    spark = engines["spark"]

    def save(mode, select):
        writer = spark.session.sql(select).write.format("iceberg")
        writer.mode(mode).saveAsTable(f"{spark.prefix}.{name}")

    save("error", "SELECT 1L AS id, 'a' AS name")
    save("append", "SELECT 2L AS id, 'b' AS name")
    expect(engines, name, [(1, "a"), (2, "b")])
    with pytest.raises(Exception, match="already exists"):
        save("error", "SELECT 3L AS id, 'c' AS name")
    save("overwrite", "SELECT 'x' AS id, 1.5D AS ratio")
    expect(engines, name, [("x", 1.5)])


@jvm
def test_upserts_as_flink_commits_them(engines, servers, name):
    engines["trino"].create(name)
    engines["pyiceberg"].append(name, [(1, "a"), (2, "b"), (3, "c")])
    server = servers["disk"]
    run = java(
        "java",
        ["spark/*", "kit/*"],
        JAVA_SOURCES / "Upsert.java",
        *(server.rest_uri, server.token, f"{NAMESPACE}.{name}"),
        *("1=A,4=d,4=D", "2,4=DD,5=e"),
    )
    assert run.returncode == 0, run.stderr
    summary = metadata(engines, name).current_snapshot().summary
    assert summary["flink.max-committed-checkpoint-id"] == "2"
    assert (summary["total-equality-deletes"], summary["total-position-deletes"]) == ("5", "1")

    rows = [(1, "A"), (3, "c"), (4, "DD"), (5, "e")]
    expect({key: engines[key] for key in ("duckdb", "spark", "trino")}, name, rows)
    # PyIceberg refuses equality deletes, until a compaction has applied them.
    with pytest.raises(ValueError, match="equality deletes"):
        engines["pyiceberg"].rows(name)
    engines["trino"].run("ALTER TABLE $t EXECUTE optimize", name)
    expect(engines, name, rows)


@jvm
def test_branches_tags_statistics_and_expiry(engines, name):
    spark, trino = engines["spark"], engines["trino"]
    trino.create(name)
    trino.append(name, [(1, "a")])
    tagged = metadata(engines, name).current_snapshot_id
    refs = engines["pyiceberg"].load(name).manage_snapshots()
    refs.create_tag(tagged, "v1").create_branch(tagged, "audit").commit()
    spark.append(f"{name}.branch_audit", [(2, "b")])
    spark.append(f"{name}.branch_audit", [(3, "c")])
    assert trino.rows(name, "'audit'") == [(1, "a"), (2, "b"), (3, "c")]
    expect(engines, name, [(1, "a")])

    spark.sql(f"CALL {spark.catalog}.system.fast_forward('{NAMESPACE}.{name}', 'main', 'audit')")
    trino.run("ANALYZE $t", name)
    spark.load(name).expireSnapshots().expireOlderThan(2**62).cleanExpiredMetadata(True).commit()
    after = metadata(engines, name)
    kept = {tagged, after.current_snapshot_id}
    assert {snapshot.snapshot_id for snapshot in after.snapshots} == kept
    assert {file.snapshot_id for file in after.statistics} == kept
    expect(engines, name, [(1, "a"), (2, "b"), (3, "c")])
    assert spark.rows(name, "'v1'") == [(1, "a")]


@jvm
@pytest.mark.parametrize("writer", ["spark", "trino"])
def test_views_are_created_replaced_and_dropped(engines, name, writer):
    engine, view = engines[writer], f"{name}_view"
    engine.create(name)
    engine.append(name, [(1, "a"), (2, "b")])
    for id, rows in [(1, [(1, "a")]), (2, [(2, "b")])]:
        select = f"SELECT * FROM {engine.prefix}.{name} WHERE id = {id}"
        engine.run(f"CREATE OR REPLACE VIEW $t AS {select}", view)
        assert engine.rows(view) == rows
    catalog = engines["pyiceberg"].catalog
    assert (NAMESPACE, view) in catalog.list_views(NAMESPACE)
    engine.run("DROP VIEW $t", view)
    assert not catalog.view_exists((NAMESPACE, view))


def test_duckdb_commits_two_tables_at_once(engines, name):
    duckdb, tables = engines["duckdb"], [name, f"{name}_other"]
    for table in tables:
        duckdb.create(table)
    duckdb.sql("BEGIN")
    for table in tables:
        duckdb.append(table, [(1, table)])
    assert engines["pyiceberg"].rows(name) == []
    duckdb.sql("COMMIT")
    for table in tables:
        expect(engines, table, [(1, table)])


@jvm
def test_trino_merges_its_sketches_with_those_of_analyze(servers, engines, name):
    trino = engines["trino"]
    trino.run(
        "CREATE TABLE $t AS SELECT n AS id, 'a name of some length ' || CAST(n % 50 AS varchar) AS "
        "name, CAST(n % 7 AS decimal(9, 2)) AS price FROM UNNEST(sequence(1, 9000)) AS t (n)",
        name,
    )
    servers["disk"].sql(f"INSERT INTO {NAMESPACE}.{name} VALUES (0, 'new', -1)")
    servers["disk"].sql(f"ANALYZE TABLE {NAMESPACE}.{name} COMPUTE STATISTICS FOR ALL COLUMNS")
    for _ in range(2):
        distinct = {row[0]: row[2] for row in trino.run("SHOW STATS FOR $t", name) if row[0]}
        assert distinct == {"id": pytest.approx(9001, rel=0.05), "name": 51, "price": 8}
        trino.run("INSERT INTO $t SELECT * FROM $t", name)


@jvm
@pytest.mark.parametrize("format_version", [1, 2, 3])
def test_trino_writes_after_tarn_and_tarn_after_trino(engines, servers, name, format_version):
    def tarn(statement):
        servers["disk"].sql(statement.replace("$t", f"{NAMESPACE}.{name}"))

    mode = "merge-on-read" if format_version > 1 else "copy-on-write"
    tarn(
        "CREATE TABLE $t (id BIGINT, name STRING) USING ICEBERG PARTITIONED BY (name) "
        f"TBLPROPERTIES ('format-version' = {format_version}, 'write.delete.mode' = '{mode}')"
    )
    tarn("INSERT INTO $t VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, 'a'), (5, 'b')")
    tarn("DELETE FROM $t WHERE id = 1")
    engines["trino"].append(name, [(6, "a")])
    # Trino deletes only whole partitions in format 1.
    (engines["trino"] if format_version > 1 else engines["spark"]).delete(name, 2)
    tarn("DELETE FROM $t WHERE id = 3")
    expect(engines, name, [(4, "a"), (5, "b"), (6, "a")])
