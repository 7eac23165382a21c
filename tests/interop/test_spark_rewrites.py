"""Large rewrites go to Spark: a real cluster for what it writes, and scripts for how it fails."""

import json
import math
import shutil
import signal
import sys
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyarrow import fs
from test_compaction_rows import Table

from tools.minio import BUCKET, SECRET
from tools.processes import wait_for
from tools.program import SQL_PATH, SqlError, Tarn
from tools.spark_cluster import SparkCluster

from engines import NAMESPACE
from writing import Written

COLUMNS = """id BIGINT NOT NULL, p STRING, x INT, y DOUBLE, tiny TINYINT, price DECIMAL(20, 2),
    day DATE, at TIMESTAMP, raw BINARY, s STRUCT<a: INT, b: STRING>, m MAP<STRING, ARRAY<INT>>"""
ROWS = """SELECT id, CASE id % 2 WHEN 0 THEN 'a b/c' END, CAST(id * 7919 % 1000 AS INT),
    CAST(CASE id % 500 WHEN 0 THEN 'NaN' WHEN 1 THEN '-0.0' WHEN 3 THEN '0.0' ELSE '2.5' END
    AS DOUBLE),
    CAST(id % 100 AS TINYINT), CAST(id - 50.25 AS DECIMAL(20, 2)), DATE '1582-10-10',
    TIMESTAMP '0001-01-02 03:04:05.678901', CAST(md5(CAST(id AS STRING)) AS BINARY),
    CASE WHEN id % 3 > 0 THEN named_struct('a', CAST(id AS INT), 'b', 'é') END,
    map('k', array(1, NULL)) FROM range({}, {})"""


def serve_with(env, folder, *flags):
    server = Tarn(env).serve(folder, *flags)
    server.sql(f"CREATE SCHEMA {NAMESPACE}")
    server.sql(f"ALTER SCHEMA {NAMESPACE} DISABLE PREDICTIVE OPTIMIZATION")
    return server


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with SparkCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def on_spark(cluster, minio, tmp_path):
    flags = ("--spark-submit", cluster.submit, "--spark-above", "1")
    return lambda *more: serve_with(minio.env | cluster.env, tmp_path / "spark", *flags, *more)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    with serve_with({}, tmp_path_factory.mktemp("plain")) as server:
        yield server


def finish(table, statement):
    answer = table.server.whole(table.server.submit(statement.replace("$t", table.name)))
    assert answer["status"]["state"] == "SUCCEEDED", answer["status"]


def worn(server, kind, more):
    """A table with deleted rows, and with files from before and after a change of its columns."""
    table = Written(server, kind, COLUMNS, more)
    table.sql("INSERT INTO $t " + ROWS.format(0, 3000))
    if kind != "delta":
        table.sql("ALTER TABLE $t RENAME COLUMN s.b TO `b.c`")
        table.sql("ALTER TABLE $t DROP COLUMN tiny")
    table.sql("ALTER TABLE $t ADD COLUMN later STRING")
    table.sql(
        "INSERT INTO $t (id, p, x, later) SELECT id, 'a b/c', 1, 'new' FROM range(3000, 3100)"
    )
    table.sql("DELETE FROM $t WHERE id % 10 = 7 OR id = 126")
    return table


def rows_of(table, minio):
    """As another engine reads them, and as text, in which NaN equals itself and -0.0 is not 0.0."""
    if table.kind.format == "ICEBERG":
        rows = table.server.catalog().load_table(f"{NAMESPACE}.{table.short}").scan().to_arrow()
    else:
        delta = deltalake.DeltaTable(
            table.detail["location"], storage_options=minio.storage_options
        )
        query = deltalake.QueryBuilder().register("t", delta).execute("SELECT * FROM t")
        rows = pa.table(query.read_all())
    return sorted(map(repr, rows.to_pylist()))


def stored(table, minio):
    """The rows of each file that is left after a vacuum, by its path."""
    table.sql("ALTER TABLE $t SET TBLPROPERTIES ('tarn.vacuum.allowShortRetention' = 'true')")
    table.sql("VACUUM $t RETAIN 0 HOURS")
    scheme, _, folder = table.detail["location"].partition("://")
    store = minio.fs if scheme == "s3" else fs.LocalFileSystem()
    paths = (info.path for info in store.get_file_info(fs.FileSelector(folder, recursive=True)))
    return {
        path: pq.ParquetFile(path, filesystem=store).read()
        for path in paths
        if Path(path).match("part*.parquet") and "/_" not in path.removeprefix(folder)
    }


def lineage(files):
    """The row id and last version that each row is stored with, by its first column."""
    found = {}
    for file in files.values():
        hidden = [name for name in file.column_names if name.startswith("_")]
        found |= zip(file[0].to_pylist(), file.select(hidden).to_pylist(), strict=False)
    return {key: list(values.values()) for key, values in found.items()}


def check_rewrite(server, plain, cluster, minio, kind, more, statement):
    table, twin = worn(server, kind, more), worn(plain, kind, more)
    before = table.sql("SELECT * FROM $t ORDER BY id")
    finish(table, statement)
    finish(twin, statement)
    assert table.sql("SELECT * FROM $t ORDER BY id") == before
    assert rows_of(table, minio) == rows_of(twin, minio)
    # Bounds that left a value out would lose these rows.
    for condition in ("y > 1e300", "y = 0", "price < 0", "s.a = 2999", "day < DATE '1582-10-11'"):
        count = f"SELECT count(*) FROM $t WHERE {condition}"
        assert table.sql(count) == twin.sql(count) != [{"count(*)": "0"}]
    parameters = json.loads(table.sql("DESCRIBE HISTORY $t")[0]["operationParameters"])
    assert parameters["sparkApplicationId"] in {
        app["id"] for app in cluster.state()["completedapps"]
    }
    files = stored(table, minio)
    assert any("tarn-rewritten" in path for path in files)
    assert lineage(files) == lineage(stored(twin, minio))
    assert bool(lineage(files).get(3)) == ("vectors" in kind or kind == "delta-ids")
    return table, files


@pytest.mark.jvm
def test_spark_clusters_an_iceberg_table_on_s3(on_spark, plain, cluster, minio):
    with on_spark("--storage", f"s3://{BUCKET}/spark") as server:
        table, _ = check_rewrite(
            server, plain, cluster, minio, "iceberg3-vectors", "CLUSTER BY (x, s.a)", "OPTIMIZE $t"
        )
        assert table.sql("OPTIMIZE $t")[0]["num_files_removed"] == "0"  # they count as clustered
        assert any("for Spark" in str(event) for event in server.sql("SHOW AUDIT"))
    logs = [path for path in cluster.folder.rglob("*") if path.is_file()]
    assert any("events" in path.parts for path in logs)
    for text in (server.stderr, *(path.read_text(errors="replace") for path in logs)):
        assert SECRET not in text
        assert "eyJhbGci" not in text  # how MinIO's session tokens start


@pytest.mark.jvm
def test_spark_purges_a_delta_table(on_spark, plain, cluster, minio):
    with on_spark() as server:
        purge = "REORG TABLE $t APPLY (PURGE)"
        _, files = check_rewrite(
            server, plain, cluster, minio, "delta-vectors", "PARTITIONED BY (p)", purge
        )
    assert len(files) == 2


def long_form(test):
    """Each submission starts two JVMs, so these run only with --long."""
    return pytest.mark.long(pytest.mark.soak(pytest.mark.jvm(test)))


@long_form
@pytest.mark.parametrize("kind", ["delta", "delta-ids", "delta-uniform", "iceberg2-deletes"])
def test_spark_compacts(on_spark, plain, cluster, minio, kind):
    with on_spark("--storage", f"s3://{BUCKET}/spark-{kind}") as server:
        statement = "OPTIMIZE $t ZORDER BY (x)"
        check_rewrite(server, plain, cluster, minio, kind, "PARTITIONED BY (p)", statement)


@long_form
def test_predictive_optimization_clusters_on_spark(on_spark, cluster, minio):
    with on_spark("--maintenance-interval", "100ms") as server:
        table = Written(server, "delta", "id BIGINT, x INT, y DATE, t STRING", "CLUSTER BY (x, y)")
        table.sql(
            "INSERT INTO $t SELECT id, CAST(id % 997 AS INT), date_add(DATE '2000-01-01', "
            "CAST(id * 7919 % 999 AS INT)), md5(CAST(id AS STRING)) FROM range(100000)"
        )
        table.sql("ALTER TABLE $t SET TBLPROPERTIES ('delta.targetFileSize' = '128kb')")
        table.sql("ALTER TABLE $t ENABLE PREDICTIVE OPTIMIZATION")
        table.sql("INSERT INTO $t VALUES (-1, 0, NULL, '')")
        done = lambda: [j for j in server.sql("SHOW JOBS") if j["outcome"]]  # noqa: E731
        outcome = wait_for(done, "the job", 600)[0]["outcome"]
        assert cluster.state()["completedapps"][-1]["id"] in outcome
        files = stored(table, minio).values()
    assert sum(map(len, files)) == 100_001
    assert len(files) > 12
    for key, value in (("x", 300), ("y", pa.scalar(11_300, pa.date32()).as_py())):
        spans = [pc.min_max(file[key]).as_py() for file in files]
        assert sum(s["min"] <= value <= s["max"] for s in spans) < len(files) * 0.6


@long_form
def test_spark_applies_equality_deletes(on_spark):
    with on_spark() as server:
        server.sql("CREATE SCHEMA IF NOT EXISTS s")
        table = Table(server, {"k": pa.string(), "v": pa.float64()})
        table.append((1, "a", 1.0), (2, None, 2.0), (3, "b", math.nan))
        table.delete_equal("k", ["a", None])
        table.append((4, "a", -0.0), (5, None, 0.0))
        finish(table, "OPTIMIZE $t")
        assert "tarn-rewritten" in str(table.files()[0])
        assert table.rows() == {
            3: "{'id': 3, 'k': 'b', 'v': nan}",
            4: "{'id': 4, 'k': 'a', 'v': -0.0}",
            5: "{'id': 5, 'k': None, 'v': 0.0}",
            "count": 3,
        }


@long_form
@pytest.mark.parametrize("how", ["cancel", "kill"])
def test_the_application_ends_with_its_statement_or_server(on_spark, cluster, how):
    with on_spark() as server:
        table = small_files(server)
        answer = server.submit(f"OPTIMIZE {table.name}", wait_timeout="0s")
        wait_for(lambda: cluster.state()["activeapps"], "the application", 600)
        if how == "kill":
            server.kill()
        else:
            server.request(f"{SQL_PATH}/{answer['statement_id']}/cancel", "POST")
        wait_for(lambda: not cluster.state()["activeapps"], "its end", 120)
    with Tarn().serve(server.folder) as table.server:
        assert table.detail["numFiles"] == "2"


# It notes what it was given, waits for an order, and then plays a Spark that compacts.
IMPOSTOR = """#!{python}
import json, os, pathlib, sys, time
import pyarrow as pa, pyarrow.parquet as pq
here, notes = pathlib.Path(sys.argv[-1]).parent, pathlib.Path("{notes}")
plan = json.loads((here / "plan.json").read_text())
given = dict(pid=os.getpid(), plan=plan, argv=sys.argv, env=dict(os.environ))
(notes / "draft").write_text(json.dumps(given))
(notes / "draft").rename(notes / "given")
while not (notes / "order").is_symlink():
    time.sleep(0.01)
order = (notes / "order").readlink().name
if order == "fail":
    sys.exit("no route to the master, with " + os.environ["TARN_CREDENTIALS"])
local = lambda url: pathlib.Path(url.removeprefix("file://"))
rows = pa.concat_tables(pq.read_table(local(u)) for u in plan["sources"][0]["urls"])
rows = rows[1:] if order == "lose" else rows.rename_columns(["x"]) if order == "rename" else rows
folder = local(plan["output"]) / (plan["part_column"] + "=0")
folder.mkdir(parents=True)
pq.write_table(rows, folder / "part-0.parquet")
(here / "result.json").write_text('{{"application": "app-1", "rows": []}}')
"""


class Impostor:
    def __init__(self, folder, env, *flags):
        self.notes, program = folder, folder / "spark-submit"
        program.write_text(IMPOSTOR.format(python=sys.executable, notes=folder))
        program.chmod(0o755)
        flags = ("--spark-submit", program, "--spark-above", "500", *flags)
        self.server = serve_with(env, folder / "server", *flags)

    def start(self, table):
        """Returns once Spark is at work."""
        for name in ("given", "order"):
            (self.notes / name).unlink(missing_ok=True)
        self.answer = self.server.submit(f"OPTIMIZE {table.name}", wait_timeout="0s")
        wait_for((self.notes / "given").exists, "the submission")
        return json.loads((self.notes / "given").read_text())

    def end(self, order):
        (self.notes / "order").symlink_to(order)
        return self.server.whole(self.answer)["status"]


@pytest.fixture(scope="module")
def impostor(tmp_path_factory):
    impostor = Impostor(tmp_path_factory.mktemp("impostor"), {})
    with impostor.server:
        yield impostor


def small_files(server, kind="delta", column="BIGINT", values=("1", "2")):
    table = Written(server, kind, f"id {column}")
    for value in values:
        table.sql(f"INSERT INTO $t SELECT {value} FROM range(2)")
    return table


def leftovers(table):
    return list(Path(table.detail["location"].removeprefix("file://")).rglob("spark-*"))


LARGE = ("id", "id + 2", "id + 4", "id + 6")


@pytest.mark.parametrize(
    ("order", "cause"), [("lose", "has 7 rows, and not 8"), ("rename", "thrown away|none of")]
)
def test_wrong_output_is_thrown_away(impostor, order, cause):
    table = small_files(impostor.server, values=LARGE)
    impostor.start(table)
    message = impostor.end(order)["error"]["message"]
    assert any(part in message for part in cause.split("|"))
    assert (table.detail["numFiles"], leftovers(table)) == ("4", [])


@pytest.mark.parametrize("kind", ["delta", "iceberg2"])
def test_a_stale_job_brings_back_no_row(impostor, kind):
    table = small_files(impostor.server, kind, values=LARGE)
    impostor.start(table)
    table.sql("DELETE FROM $t WHERE id = 3")
    table.sql("INSERT INTO $t VALUES (8)")
    assert impostor.end("work")["state"] == "SUCCEEDED"
    ids = [int(row["id"]) for row in table.sql("SELECT id FROM $t ORDER BY id")]
    assert ids == [0, 1, 2, 4, 5, 6, 7, 8]
    assert table.detail["numFiles"] == "3"
    assert "app-1" in table.sql("DESCRIBE HISTORY $t")[0]["operationParameters"]


def test_a_cancelled_job_is_ended(impostor):
    table = small_files(impostor.server, values=LARGE)
    given = impostor.start(table)
    impostor.server.request(f"{SQL_PATH}/{impostor.answer['statement_id']}/cancel", "POST")
    wait_for(lambda: not Path(f"/proc/{given['pid']}").exists() and not leftovers(table), "its end")
    assert table.detail["numFiles"] == "4"


@pytest.mark.parametrize("kind", ["delta", "iceberg2"])
def test_a_paused_replica_does_not_commit_a_job_that_has_passed_on(postgres, tmp_path, kind):
    """The other replica skips the job, so no conflict but the lease's stops this one."""
    flags = ("--metastore", postgres.new_database(), "--lease=1s", "--maintenance-cpu=100")
    impostor = Impostor(tmp_path, {}, *flags, "--maintenance-interval=50ms")
    with impostor.server as paused:
        table = small_files(paused, kind, values=LARGE * 3)
        table.sql("ALTER TABLE $t ENABLE PREDICTIVE OPTIMIZATION")
        table.sql("INSERT INTO $t VALUES (8)")
        wait_for((tmp_path / "given").exists, "the submission")
        table.sql("ALTER TABLE $t DISABLE PREDICTIVE OPTIMIZATION")
        shutil.copytree(
            paused.home, tmp_path / "other/home", ignore=lambda *_: ["scratch", "storage"]
        )
        with Tarn().serve(tmp_path / "other", *flags) as other:
            paused.process.send_signal(signal.SIGSTOP)
            (tmp_path / "order").symlink_to("work")
            wait_for(lambda: list(paused.home.glob("scratch/*/result.json")), "Spark to end")
            jobs = lambda: {job["state"].lower() for job in other.sql("SHOW JOBS")}  # noqa: E731
            wait_for(lambda: jobs() == {"succeeded"}, "the job to pass on")
            paused.process.send_signal(signal.SIGCONT)
            wait_for(lambda: "a job failed" in paused.stderr, "it to give up")
            assert (table.detail["numFiles"], jobs()) == ("13", {"succeeded"})


def test_what_spark_would_change_or_is_small_stays_here(impostor):
    variants = [f"parse_json('{n}')" for n in range(4)]
    for table in (
        small_files(impostor.server, column="VARIANT", values=variants),
        small_files(impostor.server),
    ):
        table.sql("OPTIMIZE $t")
        assert (table.detail["numFiles"], leftovers(table)) == ("1", [])


def test_the_credentials_reach_one_table_and_no_log(minio, tmp_path):
    impostor = Impostor(tmp_path, minio.env, "--storage", f"s3://{BUCKET}/spark-keys")
    with impostor.server as server:
        table, other = small_files(server, values=LARGE), small_files(server)
        given = impostor.start(table)
        keys = json.loads(given["env"].pop("TARN_CREDENTIALS"))
        secrets = (SECRET, keys["s3.secret-access-key"], keys["s3.session-token"])
        store = fs.S3FileSystem(
            access_key=keys["s3.access-key-id"],
            secret_key=secrets[1],
            session_token=secrets[2],
            region=keys["s3.region"],
            endpoint_override=minio.url,
        )
        ours, theirs = (t.detail["location"].removeprefix("s3://") for t in (table, other))
        first = "/_delta_log/00000000000000000000.json"
        assert store.open_input_stream(ours + first).read()
        store.open_output_stream(given["plan"]["output"].removeprefix("s3://") + "/x").close()
        with pytest.raises(OSError, match="ACCESS_DENIED"):
            store.open_input_stream(theirs + first).read()
        with pytest.raises(OSError, match="ACCESS_DENIED"):
            store.open_output_stream(ours + "/_delta_log/00000000000000000005.json").close()
        message = impostor.end("fail")["error"]["message"]
        assert "no route to the master" in message
        for text in (json.dumps(given), message, server.stderr, str(server.sql("SHOW AUDIT"))):
            assert not any(secret in text for secret in secrets)


def test_a_missing_spark_submit_is_named(tmp_path):
    flags = ("--spark-submit", tmp_path / "absent", "--spark-above", "1")
    with (
        serve_with({}, tmp_path, *flags) as server,
        pytest.raises(SqlError, match="--spark-submit"),
    ):
        small_files(server).sql("OPTIMIZE $t")
