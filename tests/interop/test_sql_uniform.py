"""When a Delta table is published, as Iceberg engines and the table's own folder show it."""

import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from deltalake import DeltaTable, write_deltalake
from py4j.protocol import Py4JJavaError
from pyarrow.fs import FileSelector
from pyiceberg.exceptions import NoSuchTableError
from pyspark.errors import PySparkException

from tools.processes import wait_for
from tools.program import SqlError

from api import Api, path_of
from logs import NUMBERED, Log, changed, with_ids
from tables import local, numbered

FORMATS = "delta.universalFormat.enabledFormats"
UNIFORM = f"('delta.enableIcebergCompatV2' = 'true', '{FORMATS}' = 'iceberg')"


@pytest.fixture
def start(tarn, tmp_path):
    """Each server that this starts has the same home, and mounts main.m."""
    (tmp_path / "mounted").mkdir()
    flags = ("--storage", tmp_path / "lake", "--mount", f"main.m={tmp_path}/mounted")
    return lambda: tarn.serve(tmp_path, *flags)


@pytest.fixture
def server(start):
    with start() as started:
        started.sql("CREATE SCHEMA s")
        yield started


def ids(server, name="s.t", **properties):
    rows = server.catalog(**properties).load_table(name).scan().to_arrow()
    return sorted(rows["id"].to_pylist())


def described(server, name="s.t"):
    return {row["col_name"]: row["data_type"] for row in server.sql(f"DESCRIBE EXTENDED {name}")}


def notices(rows):
    return "\n".join(row["notice"] for row in rows)


def assert_hidden(server):
    catalog = server.catalog()
    assert catalog.list_tables("s") == []
    assert not catalog.table_exists("s.t")
    with pytest.raises(NoSuchTableError):
        catalog.load_table("s.t")
    Api(server).refusal(404, "GET", path_of("s.t") + "/credentials")
    Api(server).refusal(404, "POST", path_of("s.t") + "/plan", {})


def register(server, log):
    """A table with one file that needs a repaired copy."""
    log.create()
    log.commit(log.add(with_ids(numbered([1]), 3, 1, 2)), log.add(numbered([2])))
    server.sql(f"CREATE TABLE s.t LOCATION '{log.root}'")
    assert ids(server) == [1, 2]
    assert len(list(log.root.glob("_iceberg/data/*.parquet"))) == 1


def test_set_and_unset(server, log):
    register(server, log)
    server.sql("ALTER TABLE s.t STOP PUBLISHING")
    folder = log.root
    assert_hidden(server)
    assert not (folder / "_iceberg").exists()

    said = notices(server.sql(f"ALTER TABLE s.t SET TBLPROPERTIES {UNIFORM}"))
    (copy,) = folder.glob("_iceberg/data/*.parquet")
    assert "one-way" in said
    assert f"1 of its 2 files need repaired copies, which take {copy.stat().st_size} bytes" in said
    server.sql("INSERT INTO s.t VALUES (3, 'row-3', 0)")
    assert server.catalog().list_tables("s") == [("s", "t")]
    rows = server.catalog().load_table("s.t").scan().to_arrow().sort_by("id")
    assert rows.to_pylist() == numbered([1, 2, 3]).to_pylist()

    def size(pattern):
        return str(sum(file.stat().st_size for file in folder.glob(pattern) if file.is_file()))

    (detail,) = server.sql("DESCRIBE DETAIL s.t")
    assert (detail["numFiles"], detail["sizeInBytes"]) == ("3", size("*.parquet"))
    assert detail["deltaLogSizeInBytes"] == size("_delta_log/**/*")
    assert detail["repairedCopiesSizeInBytes"] == size("_iceberg/data/*.parquet")
    assert int(detail["icebergMetadataSizeInBytes"]) > int(size("_iceberg/manifests/*")) > 0

    server.sql(f"ALTER TABLE s.t UNSET TBLPROPERTIES ('{FORMATS}')")
    assert not (folder / "_iceberg").exists()
    assert_hidden(server)
    assert Api(server).metric('tarn_table_failing{table="main.s.t"}') is None
    server.sql(f"ALTER TABLE s.t SET TBLPROPERTIES ('{FORMATS}' = 'iceberg')")
    assert ids(server) == [1, 2, 3]


@pytest.mark.parametrize(
    "statement", ["DROP TABLE s.t", "DROP SCHEMA s CASCADE", "ALTER TABLE s.t STOP PUBLISHING"]
)
def test_repaired_copies_go_with_the_publication(server, log, statement):
    register(server, log)
    server.sql(statement)
    assert not (log.root / "_iceberg").exists()
    assert DeltaTable(log.root).version() == 1


def test_a_view_that_the_server_did_not_make_is_left_alone(server, start, tarn):
    server.sql("CREATE TABLE s.t AS SELECT 1 AS id")
    view = local(tarn.sync(described(server)["Location"])["metadata_location"])
    server.stop()
    with start() as again:
        assert_hidden(again)
        again.sql("DROP TABLE s.t")
    assert view.exists()


def test_another_writers_property_is_noticed(metastore, server, start, log):
    on, off = (log.metadata(NUMBERED, properties=p) for p in ({FORMATS: "hudi, iceberg"}, {}))
    register(server, log)
    log.commit(on)
    log.commit(off)
    Api(server).refusal(404, "GET", path_of("s.t"))
    wait_for(lambda: not (log.root / "_iceberg").exists(), "the view's deletion")
    log.commit(on)
    wait_for((log.root / "_iceberg/metadata/version-hint.text").exists, "the watcher")
    assert ids(server) == [1, 2]

    server.stop()
    log.commit(off)
    with start() as again:
        assert_hidden(again)
        wait_for(lambda: not (log.root / "_iceberg").exists(), "the view's deletion")


def test_sparks_property_is_noticed(server, spark_table):
    spark_table.create_numbered(2, columnMapping__mode="name")
    server.sql(f"CREATE TABLE s.t LOCATION '{spark_table.path}'")
    server.sql("ALTER TABLE s.t STOP PUBLISHING")
    assert_hidden(server)
    # After the commit Spark runs its own converter, and fails if that jar is not installed.
    with contextlib.suppress(Py4JJavaError, PySparkException):
        spark_table.sql(f"ALTER TABLE $t SET TBLPROPERTIES {UNIFORM}")
    assert spark_table.version == 1
    assert server.catalog().list_tables("s") == [("s", "t")]
    assert ids(server) == [0, 1]
    spark_table.sql(f"ALTER TABLE $t UNSET TBLPROPERTIES ('{FORMATS}')")
    assert_hidden(server)


def test_an_s3_table_takes_no_commit_until_its_writers_are_declared_safe(serve, minio, s3_table):
    s3_table.append(numbered([1]))
    s3_table.upload()
    server = serve("--storage", s3_table.url.rpartition("/")[0])
    server.sql("CREATE SCHEMA s")
    server.sql(f"CREATE TABLE s.t LOCATION '{s3_table.url}'")
    server.sql("ALTER TABLE s.t STOP PUBLISHING")
    assert s3_table.own_files() == set()
    everything = FileSelector(s3_table.prefix, recursive=True)
    before = {file.path for file in minio.fs.get_file_info(everything)}
    for statement in (
        f"ALTER TABLE s.t SET TBLPROPERTIES {UNIFORM}",
        "INSERT INTO s.t VALUES (2, '', 0)",
        "CREATE OR REPLACE TABLE s.t AS SELECT 1 AS id",
        "RESTORE s.t VERSION AS OF 0",
    ):
        with pytest.raises(
            SqlError, match=r"main.s.t DECLARE WRITERS SAFE.*main.s.t START PUBLISHING"
        ):
            server.sql(statement)
    assert {file.path for file in minio.fs.get_file_info(everything)} == before

    server.sql("ALTER TABLE main.s.t START PUBLISHING")
    assert ids(server, **minio.properties) == [1]
    server.sql("ALTER TABLE main.s.t DECLARE WRITERS SAFE")
    server.sql("INSERT INTO s.t VALUES (2, '', 0)")
    assert ids(server, **minio.properties) == [1, 2]
    server.sql("ALTER TABLE s.t DECLARE WRITERS UNSAFE")
    with pytest.raises(SqlError, match="put-if-absent"):
        server.sql("DELETE FROM s.t")

    server.sql(f"CREATE TABLE s.managed TBLPROPERTIES {UNIFORM} AS SELECT 3L AS id")
    server.sql("INSERT INTO s.managed VALUES (4)")
    assert ids(server, "s.managed", **minio.properties) == [3, 4]


def test_a_paused_table_serves_its_last_snapshot_whatever_the_lag(server, start, tmp_path):
    folder = tmp_path / "mounted/t"
    write_deltalake(folder, numbered([1]))
    server.sql("ALTER TABLE m.t SET CONTRACT MAX LAG '1 minute'")
    server.sql("ALTER TABLE m.t PAUSE PUBLISHING")
    write_deltalake(folder, numbered([2]), mode="append")
    Log(folder).age(1, 3600)
    assert ids(server, "m.t") == [1]
    server.stop()
    with start() as again:
        api, breached = Api(again), 'tarn_table_contract_breached{table="main.m.t"}'
        assert ids(again, "m.t") == [1]
        assert len(api.ok("POST", path_of("m.t") + "/plan", {})["file-scan-tasks"]) == 1
        assert int(api.properties("m.t")["tarn.lag-ms"]) >= 3_600_000
        assert described(again, "m.t")["Contract breach"] == "its lag is over 60000 ms"
        assert api.metric(breached) == api.metric('tarn_table_paused{table="main.m.t"}') == 1
        with pytest.raises(SqlError, match="RESUME PUBLISHING"):
            again.sql("MSCK REPAIR TABLE m.t SYNC METADATA")
        again.sql("ALTER TABLE m.t RESUME PUBLISHING")
        assert api.metric(breached) == 0
        assert ids(again, "m.t") == [1, 2]


def test_another_writers_breach_of_the_schema_contract_shows(server, start, log):
    register(server, log)
    server.sql("ALTER TABLE s.t SET CONTRACT SCHEMA ONLY GROWS")
    log.commit(log.metadata({**NUMBERED, "added": "date"}))
    assert "Contract breach" not in described(server)
    server.sql("ALTER TABLE s.t RESUME PUBLISHING")  # stores the terms, with the new column
    server.stop()
    log.commit(log.metadata(NUMBERED))
    with start() as again:
        assert described(again)["Contract breach"] == "the column added is dropped or renamed"
        assert Api(again).metric('tarn_table_contract_breached{table="main.s.t"}') == 1
        again.sql("INSERT INTO s.t VALUES (3, '', 0)")
        assert ids(again) == [1, 2, 3]
        again.sql("ALTER TABLE s.t SET CONTRACT SCHEMA ONLY GROWS")
        assert "Contract breach" not in described(again)


def test_an_error_is_shown_and_publishing_can_be_redone(server, log):
    register(server, log)
    log.commit(log.metadata({**NUMBERED, "v": "variant"}))
    with pytest.raises(SqlError, match="variant"):
        server.sql("MSCK REPAIR TABLE s.t SYNC METADATA")
    status = described(server)
    assert "variant" in status["Last error"]
    assert status["Converted delta version"] == "1"

    assert "format 3 at Delta version 2" in notices(server.sql("ALTER TABLE s.t REDO PUBLISHING"))
    assert described(server)["Last error"] == ""
    log.commit(log.metadata(NUMBERED))
    for manifest in log.root.glob("_iceberg/manifests/*.avro"):
        manifest.write_bytes(b"damaged")
    server.sql("ALTER TABLE s.t REDO PUBLISHING")
    assert ids(server) == [1, 2]


@pytest.mark.parametrize("using", ["DELTA", "ICEBERG"])
def test_a_failed_creation_leaves_nothing(server, tmp_path, using):
    with pytest.raises(SqlError, match="id"):
        server.sql(f"CREATE TABLE s.t (id INT NOT NULL) USING {using} AS VALUES (1), (NULL)")
    assert server.sql("SHOW TABLES IN s") == server.sql("SHOW TABLES DROPPED IN s") == []
    assert list((tmp_path / "lake").glob("managed/*")) == []


@pytest.mark.parametrize("using", ["DELTA", "ICEBERG"])
def test_show_create_table_makes_the_same_table(server, using):
    server.sql(
        r"CREATE TABLE s.t (`a-b` DECIMAL(9, 2) NOT NULL COMMENT 'it\'s \\', m MAP<INT, DATE>, "
        f"p INT) USING {using} PARTITIONED BY (p) COMMENT '\"' TBLPROPERTIES "
        + (UNIFORM if using == "DELTA" else "(a = 1, 'format-version' = 3)")
    )
    ((text,),) = (row.values() for row in server.sql("SHOW CREATE TABLE s.t"))
    columns = server.sql("DESCRIBE s.t")
    server.sql("DROP TABLE s.t")
    server.sql(text)
    assert server.sql("SHOW CREATE TABLE s.t") == [{"createtab_stmt": text}]
    assert server.sql("DESCRIBE s.t") == columns
    assert Api(server).load("s.t")["metadata"]["format-version"] == (2 if using == "DELTA" else 3)
    assert columns[0]["comment"] == "it's \\"


@pytest.mark.soak
def test_publishing_follows_a_model_under_constant_loads(server, seed, scale):
    server.sql(f"CREATE TABLE s.t (id BIGINT) TBLPROPERTIES {UNIFORM}")
    folder, api, done = local(described(server)["Location"]), Api(server), threading.Event()

    def load():
        statuses = set()
        while not done.wait(0.002):
            statuses.add(api.send("GET", path_of("s.t")).status)
        return statuses

    version, served, on, paused = 0, 0, True, False
    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load) for _ in range(2)]
        try:
            for step in random.Random(seed).choices(
                ["commit", "flip", "pause", "redo", "drop"], k=40 * scale
            ):
                if step == "commit":
                    server.sql(f"ALTER TABLE s.t SET TBLPROPERTIES (n = {version})")
                elif step == "flip" and not paused:
                    change = (
                        f"UNSET TBLPROPERTIES ('{FORMATS}')"
                        if on
                        else f"SET TBLPROPERTIES {UNIFORM}"
                    )
                    server.sql(f"ALTER TABLE s.t {change}")
                    on = not on
                elif step == "pause" and on:
                    server.sql(f"ALTER TABLE s.t {'RESUME' if paused else 'PAUSE'} PUBLISHING")
                    paused = not paused
                elif step == "redo" and on and not paused:
                    server.sql("ALTER TABLE s.t REDO PUBLISHING")
                elif step == "drop":
                    server.sql("DROP TABLE s.t")
                    assert not (folder / "_iceberg").exists()
                    server.sql("UNDROP TABLE s.t")
                    served = version
                version += step == "commit" or (step == "flip" and not paused)
                served = served if paused else version
                assert api.tables("s") == ["t"] * on
                assert api.version("s.t") == served if on else not (folder / "_iceberg").exists()
        finally:
            done.set()
    assert set.union(*(load.result() for load in loads)) <= {200, 404}


def test_sql_follows_a_log_only_into_tables_that_its_owner_may_read(server, log, tmp_path):
    write_deltalake(tmp_path / "lake/source", numbered([7]))
    (add,) = (action for action in Log(tmp_path / "lake/source").actions(0) if "add" in action)
    log.create()
    log.commit(changed(add, path=f"{tmp_path.as_uri()}/lake/source/{add['add']['path']}"))
    server.sql(f"CREATE TABLE s.t LOCATION '{log.root}'")
    with pytest.raises(SqlError, match="outside the table"):
        server.sql("SELECT id FROM s.t")
    server.sql(f"CREATE TABLE s.source LOCATION '{tmp_path}/lake/source'")
    assert server.sql("SELECT id FROM s.t") == [{"id": "7"}]
