"""Spark and delta-rs read, and then write to, the Delta tables that Tarn wrote."""

import itertools
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import CommitProperties, DeltaTable, QueryBuilder, Transaction, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError

from tools.minio import BUCKET, KEY, REGION, SECRET
from tools.program import SqlError

from flaky import Flaky
from tables import local, numbered, property_clause

UNIFORM = {"enableIcebergCompatV2": True, "universalFormat__enabledFormats": "iceberg"}
COLUMNS = "id BIGINT, text STRING, part INT"


@pytest.fixture(scope="module")
def server(tarn, tmp_path_factory):
    with tarn.serve(tmp_path_factory.mktemp("server")) as server:
        server.sql("CREATE SCHEMA main.lake")
        # It would commit at moments of its own choosing.
        server.sql("ALTER SCHEMA main.lake DISABLE PREDICTIVE OPTIMIZATION")
        yield server


class Written:
    """A table that Tarn creates, or with no `columns` registers."""

    def __init__(self, server, columns=COLUMNS, clauses="", **properties):
        self.server, self.name = server, f"main.lake.t{uuid.uuid4().hex}"
        columns = f"({columns})" if columns else ""
        self.sql(f"CREATE TABLE $t {columns} USING DELTA {clauses} {property_clause(properties)}")
        self.url = self.sql("DESCRIBE DETAIL $t")[0]["location"]
        self.log = local(self.url) / "_delta_log"

    def sql(self, *statements):
        return [self.server.sql(text.replace("$t", self.name)) for text in statements][-1]

    def set(self, **properties):
        return self.sql(f"ALTER TABLE $t SET {property_clause(properties)}")

    def insert(self, ids):
        rows = ", ".join(f"({n}, 'row-{n}', {n % 3})" for n in ids)
        self.sql(f"INSERT INTO $t VALUES {rows}")

    def rows(self):
        return [(int(row["id"]), row["text"]) for row in self.sql("SELECT * FROM $t ORDER BY id")]

    def keep_only_a_checkpoint(self):
        self.set(checkpointInterval=1)
        version = json.loads((self.log / "_last_checkpoint").read_text())["version"]
        assert version == max(int(commit.stem) for commit in self.log.glob("*.json"))
        for file in self.log.glob("0*"):
            if int(file.name[:20]) < version:
                file.unlink()
        return pq.read_table(self.log / f"{version:020}.checkpoint.parquet")

    def by_delta_rs(self, query="SELECT id, text FROM t ORDER BY id", **options):
        found = QueryBuilder().register("t", DeltaTable(self.url, **options)).execute(query)
        return [tuple(row.values()) for row in pa.table(found.read_all()).to_pylist()]

    def by_spark(self, spark, query="SELECT id, text FROM $t ORDER BY id"):
        return list(map(tuple, spark.sql(query.replace("$t", f"delta.`{self.url}`")).collect()))


def upgraded_and_changed(server, clauses, upgrade):
    """Has files from before the upgrade and after it. Returns the table and its rows."""
    table = Written(server, clauses=clauses)
    table.insert(range(6))
    if upgrade:
        table.set(**upgrade)
    table.insert(range(6, 9))
    table.sql("DELETE FROM $t WHERE id = 1", "UPDATE $t SET text = 'new' WHERE id IN (2, 7)")
    return table, [(n, "new" if n in (2, 7) else f"row-{n}") for n in range(9) if n != 1]


@pytest.mark.parametrize(
    ("upgrade", "writes"),
    [
        ({}, True),
        ({"enableChangeDataFeed": True, "checkpoint__writeStatsAsStruct": True}, True),
        ({"columnMapping__mode": "name"}, True),
        ({"enableDeletionVectors": True, "checkpointPolicy": "v2"}, True),
        ({"enableRowTracking": True, "enableInCommitTimestamps": True}, False),
        (UNIFORM, False),
        ({"enableIcebergCompatV3": True, "enableDeletionVectors": True}, False),
    ],
    ids=lambda value: next(iter(value), "plain") if isinstance(value, dict) else "",
)
def test_delta_rs_reads_a_checkpoint_and_writes_unless_warned_off(server, upgrade, writes):
    table, rows = upgraded_and_changed(server, "PARTITIONED BY (part)", upgrade)
    table.keep_only_a_checkpoint()
    assert table.by_delta_rs() == rows
    assert table.by_delta_rs("SELECT id FROM t WHERE id = 8 AND part = 2") == [(8,)]
    if upgrade:
        notices = str(Written(server).set(**upgrade))
        assert "one-way" in notices
        assert ("and delta-rs" in notices) != writes
    if writes:
        write_deltalake(table.url, numbered([9]), mode="append")
        assert table.rows() == [*rows, (9, "row-9")]
    else:
        with pytest.raises(DeltaError, match="Unsupported table features"):
            write_deltalake(table.url, numbered([9]), mode="append")


def test_delta_rs_reads_the_change_data_feed(server):
    table, _ = upgraded_and_changed(server, "", {"enableChangeDataFeed": True})
    changes = pa.table(DeltaTable(table.url).load_cdf(starting_version=4).read_all()).to_pylist()
    assert sorted((row["id"], row["_change_type"], row["text"]) for row in changes) == [
        (1, "delete", "row-1"),
        (2, "update_postimage", "new"),
        (2, "update_preimage", "row-2"),
        (7, "update_postimage", "new"),
        (7, "update_preimage", "row-7"),
    ]


def test_a_checkpoint_keeps_another_writers_transaction(server):
    table = Written(server)
    stream = CommitProperties(app_transactions=[Transaction("stream", 41)])
    write_deltalake(table.url, numbered([1]), mode="append", commit_properties=stream)
    table.sql("DELETE FROM $t")
    checkpoint = table.keep_only_a_checkpoint()
    assert DeltaTable(table.url).transaction_version("stream") == 41
    assert len(checkpoint["remove"].drop_null()) == 1


@pytest.mark.parametrize(
    ("clauses", "upgrade"),
    [
        pytest.param("PARTITIONED BY (part)", UNIFORM, id="uniform"),
        pytest.param(
            "CLUSTER BY (part)",
            {
                "enableRowTracking": True,
                "enableInCommitTimestamps": True,
                "enableDeletionVectors": True,
                "enableChangeDataFeed": True,
                "checkpointPolicy": "v2",
                "checkpoint__writeStatsAsStruct": True,
            },
            id="every_feature",
        ),
        pytest.param("", {"enableIcebergCompatV3": True}, id="v3"),
    ],
)
def test_spark_reads_a_checkpoint_and_writes(server, spark, clauses, upgrade):
    table, rows = upgraded_and_changed(server, clauses, upgrade)
    table.keep_only_a_checkpoint()
    assert table.by_spark(spark) == rows
    if upgrade.keys() & {"enableRowTracking", "enableIcebergCompatV3"}:
        # The first two files were given ids in turn, and the updated rows kept theirs.
        lineage = table.by_spark(spark, "SELECT id, _metadata.row_id FROM $t ORDER BY id")
        assert lineage == [(n, n) for n, _ in rows]
    table.by_spark(spark, "UPDATE $t SET text = 'spark' WHERE id = 8")
    table.insert([9])
    assert table.rows() == [*rows[:-1], (8, "spark"), (9, "row-9")]


def test_spark_reads_renamed_and_dropped_columns_by_their_statistics(server, spark):
    columns = (
        "id BIGINT, s STRUCT<a: INT, b: STRING>, tags ARRAY<STRING>, at TIMESTAMP, "
        "price DECIMAL(30, 2), small TINYINT, code VARCHAR(50), day DATE, local TIMESTAMP_NTZ"
    )
    table = Written(
        server,
        columns,
        "PARTITIONED BY (day)",
        columnMapping__mode="id",
        enableIcebergCompatV2=True,
    )
    values = {
        "at": "TIMESTAMP '2024-01-02 03:04:05.678901'",
        "price": "1234567890123456789012.35",
        "small": "-3",
        "code": f"'{'z' * 40}'",
        "day": "DATE '2024-01-02'",
        "local": "TIMESTAMP_NTZ '1969-12-31 23:59:59.999999'",
    }
    rest = ", ".join(values.values())
    table.sql(
        f"INSERT INTO $t VALUES (1, named_struct('a', 2, 'b', 'x'), array('t'), {rest})",
        "ALTER TABLE $t RENAME COLUMN s.a TO c",
        "ALTER TABLE $t DROP COLUMN s.b",
        "ALTER TABLE $t ADD COLUMN s.b STRING",
        "ALTER TABLE $t ADD CONSTRAINT positive CHECK (id > 0)",
    )
    table.keep_only_a_checkpoint()
    where = " AND ".join(f"`{name}` = {value}" for name, value in values.items())
    found = table.by_spark(spark, f"SELECT s.c, s.b, tags FROM $t WHERE s.c = 2 AND {where}")
    assert found == [(2, None, ["t"])]


def race(writers):
    """Each writer appends single rows until the first has made three. Returns the ids by writer."""
    done, ids = threading.Event(), itertools.count()

    def run(append):
        made = []
        try:
            while not made or (len(made) < 30 and not done.is_set()):
                if append(n := next(ids)) is not False:
                    made.append(n)
                if append is writers[0] and len(made) == 3:
                    break
                done.wait(0.1)  # Spark is slow to try again
        finally:
            if append is writers[0]:
                done.set()
        return made

    with ThreadPoolExecutor(len(writers)) as threads:
        return list(threads.map(run, writers))


def delta_rs_writer(table, **options):
    def append(n):
        try:
            write_deltalake(table.url, numbered([n]), mode="append", **options)
        except CommitFailedError:
            return False
        return True

    return append


def spark_writer(spark, url):
    return lambda n: spark.sql(f"INSERT INTO delta.`{url}` VALUES ({n}, 'row-{n}', {n % 3})")


def test_tarn_and_delta_rs_append_at_once(server):
    table = Written(server, checkpointInterval=3)
    made = race([lambda n: table.insert([n]), *[delta_rs_writer(table)] * 2])
    rows = [(n, f"row-{n}") for n in sorted(itertools.chain(*made))]
    assert table.rows() == table.by_delta_rs() == rows


def test_tarn_delta_rs_and_spark_append_at_once_on_local_disk(server, spark):
    table = Written(server, checkpointInterval=7)
    writers = [spark_writer(spark, table.url), lambda n: table.insert([n]), delta_rs_writer(table)]
    by_spark, by_tarn, by_delta_rs = race(writers)
    rows = table.rows()
    assert rows == table.by_delta_rs() == table.by_spark(spark)
    # Very rarely Spark renames its commit over one of delta-rs's, which Tarn cannot prevent.
    assert [n for n, _ in rows if n not in by_delta_rs] == sorted(by_spark + by_tarn)
    assert len(rows) > len(by_spark + by_tarn)


@pytest.fixture
def on_minio(server, minio):
    """A table that delta-rs made, with the row -1."""
    name = f"place_{uuid.uuid4().hex}"
    url = f"s3://{BUCKET}/{name}"
    write_deltalake(f"{url}/t", numbered([-1]), storage_options=minio.storage_options)
    keys = f"region '{REGION}', access_key_id '{KEY}', secret_access_key '{SECRET}'"
    server.sql(f"CREATE STORAGE CREDENTIAL {name} TYPE S3 OPTIONS (endpoint '{minio.url}', {keys})")
    server.sql(f"CREATE EXTERNAL LOCATION {name} URL '{url}' WITH (STORAGE CREDENTIAL {name})")
    return Written(server, None, f"LOCATION '{url}/t'")


def test_tarn_and_delta_rs_append_at_once_on_minio(on_minio, minio):
    table, options = on_minio, {"storage_options": minio.storage_options}
    table.sql("ALTER TABLE $t DECLARE WRITERS SAFE")
    made = race([lambda n: table.insert([n]), *[delta_rs_writer(table, **options)] * 2])
    rows = [(n, f"row-{n}") for n in sorted(itertools.chain([-1], *made))]
    assert table.rows() == table.by_delta_rs(**options) == rows


def test_spark_overwrites_a_commit_on_minio_so_tarn_makes_none(on_minio, minio, spark):
    rival, conditions = b'{"commitInfo":{"operation":"RIVAL"}}', []

    def commit_first(request):
        if request.command == "PUT" and request.path.endswith(f"{1:020}.json"):
            conditions.append(request.headers["If-None-Match"])
            minio.put(request.path[1:], rival)

    with Flaky(minio) as proxy:
        proxy.fault = commit_first
        for key, value in {
            "endpoint": f"http://127.0.0.1:{proxy.server_port}",
            "endpoint.region": REGION,
            "path.style.access": "true",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": KEY,
            "secret.key": SECRET,
        }.items():
            spark.sparkContext._jsc.hadoopConfiguration().set(f"fs.s3a.{key}", value)
        spark_writer(spark, on_minio.url.replace("s3:", "s3a:"))(0)
    assert conditions == [None]
    assert [entry["operation"] for entry in on_minio.sql("DESCRIBE HISTORY $t")] == ["WRITE"] * 2
    with pytest.raises(SqlError, match="put-if-absent"):
        on_minio.insert([1])
    assert on_minio.rows() == [(-1, "row--1"), (0, "row-0")]
