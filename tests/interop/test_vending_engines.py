"""Engines that hold only a client id and secret, and no key to MinIO."""

import pytest
from lakehouse import ROWS, SIGN, Lakehouse, broken_sts, fresh
from pyiceberg.catalog.rest import RestCatalog

from tools.minio import REGION
from tools.program import REST_PATH
from tools.readers import connect_duckdb

import engines


def oauth(principal):
    """The settings that Databricks documents for Iceberg's own clients."""
    return {
        "uri": principal.server.rest_uri,
        "warehouse": "main",
        "credential": f"{principal.id}:{principal.secret}",
        "oauth2-server-uri": f"{principal.server.url}/oidc/v1/token",
        "scope": "all-apis",
    }


class PyIceberg(engines.PyIceberg):
    def __init__(self, principal):
        self.catalog = RestCatalog("tarn", **oauth(principal))

    def orders(self):
        found = self.catalog.load_table("gold.orders").scan().to_arrow()
        return [tuple(row.values()) for row in found.to_pylist()]


class SqlEngine:
    def orders(self):
        return [tuple(row) for row in self.sql(f"SELECT * FROM {self.catalog}.gold.orders")]


class DuckDB(SqlEngine, engines.DuckDB):
    def __init__(self, principal):
        self.db = connect_duckdb("avro", "httpfs", "iceberg")
        self.db.sql(
            f"CREATE SECRET tarn (TYPE iceberg, CLIENT_ID '{principal.id}', "
            f"CLIENT_SECRET '{principal.secret}', OAUTH2_SCOPE 'all-apis', "
            f"OAUTH2_SERVER_URI '{principal.server.url}/oidc/v1/token')"
        )
        uri = principal.server.rest_uri
        self.db.sql(f"ATTACH 'main' AS tarn (TYPE iceberg, SECRET tarn, ENDPOINT '{uri}')")


class Spark(SqlEngine, engines.Spark):
    def __init__(self, principal, session, settings=()):
        self.session, self.catalog = session, principal.name
        setting = f"spark.sql.catalog.{self.catalog}"
        session.conf.set(setting, "org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"type": "rest", **oauth(principal), **dict(settings)}.items():
            session.conf.set(f"{setting}.{key}", value)


class Trino(SqlEngine, engines.Trino):
    """Databricks' four lines, plus a way to sign in, vending, and where MinIO is."""

    def __init__(self, lake, node, signing_in, path=REST_PATH):
        self.sql, self.catalog = node.query, fresh("vended")
        settings = {
            "iceberg.catalog.type": "rest",
            "iceberg.rest-catalog.uri": lake.server.url + path,
            "iceberg.rest-catalog.security": "OAUTH2",
            "iceberg.rest-catalog.vended-credentials-enabled": "true",
            "fs.s3.enabled": "true",
            "s3.endpoint": lake.minio.url,
            "s3.region": REGION,
            "s3.path-style-access": "true",
        }
        settings |= {f"iceberg.rest-catalog.oauth2.{k}": v for k, v in signing_in.items()}
        node.add_catalog(self.catalog, settings)


def read_and_write(lake, engine):
    assert sorted(engine.orders()) == ROWS
    engine.create(table := fresh("t"))
    engine.append(table, ROWS)
    engine.append(table, [(3, "three")])
    assert engine.rows(table) == engines.PyIceberg(lake.server, lake.minio).rows(table)
    assert engine.rows(table) == [*ROWS, (3, "three")]
    if isinstance(engine, SqlEngine):  # which stages the table
        engine.run(
            f"CREATE TABLE $t AS SELECT * FROM {engine.catalog}.gold.orders", table + "_copy"
        )
        assert engine.rows(table + "_copy") == ROWS


@pytest.mark.parametrize("client", [PyIceberg, DuckDB])
def test_a_client_reads_delta_and_writes_iceberg(lake, client):
    read_and_write(lake, client(lake.principal()))


@pytest.mark.parametrize("client", [PyIceberg, DuckDB])
def test_a_client_reads_metadata_that_lies_outside_the_table(tarn, minio, tmp_path, client):
    with Lakehouse.start(tarn, minio, tmp_path, "--output", "$/out") as lake:
        assert sorted(client(lake.principal()).orders()) == ROWS


def test_spark_reads_delta_and_writes_iceberg(lake, spark):
    read_and_write(lake, Spark(lake.principal(), spark))


def test_spark_has_its_requests_signed(lake, spark):
    principal = lake.principal()
    signing = {f"header.{name}": value for name, value in SIGN.items()}
    read_and_write(lake, engine := Spark(principal, spark, signing))
    # Java deletes in bulk, with a body that is signed too.
    engine.create(name := fresh("t"))
    table, files = engine.load(name), spark._jvm.java.util.ArrayList()
    lake.put(doomed := f"{table.location()}/data/a&b")
    files.add(doomed)
    table.io().deleteFiles(files)
    assert not lake.minio.fs.get_file_info(doomed[5:]).is_file
    assert any(
        e["action"] == "sign" and e["principal"] == principal.name
        for e in lake.sql("SHOW AUDIT LIMIT 5000")
    )


def test_spark_needs_no_setting_for_a_store_without_sts(lake, spark):
    with broken_sts(501) as sts:
        place, url = lake.location(sts_endpoint=sts)
        principal = lake.principal()
        principal.grant("CREATE EXTERNAL TABLE", f"EXTERNAL LOCATION {place}")
        engine = Spark(principal, spark)
        engine.run(f"CREATE TABLE $t LOCATION '{url}/t' AS SELECT 1 AS id", table := fresh("t"))
        assert engine.rows(table) == [(1,)]


def test_java_refreshes_credentials_that_have_expired(lake, spark):
    principal = lake.principal()
    loaded = principal.load("gold.orders")
    stale = {"s3.session-token": "expired", "s3.session-token-expires-at-ms": "1"}
    io = spark._jvm.org.apache.iceberg.aws.s3.S3FileIO()
    io.initialize(oauth(principal) | loaded["config"] | stale)
    assert io.newInputFile(loaded["metadata-location"]).getLength() > 0
    io.close()


def test_trino_reads_delta_and_writes_iceberg(lake, trino):
    settings = oauth(lake.principal())
    signing_in = {"server-uri": settings["oauth2-server-uri"], "scope": "all-apis"}
    read_and_write(lake, Trino(lake, trino, signing_in | {"credential": settings["credential"]}))


@pytest.mark.parametrize("path", [REST_PATH, REST_PATH.removesuffix("-rest")])
def test_trino_with_a_token_is_told_the_fourth_grant_and_then_reads(lake, trino, path):
    principal = lake.principal()
    principal.revoke("EXTERNAL USE SCHEMA", "SCHEMA main.gold")
    engine = Trino(lake, trino, {"token": principal.token}, path)
    with pytest.raises(RuntimeError, match=r"GRANT EXTERNAL USE SCHEMA ON SCHEMA main\.gold"):
        engine.orders()
    principal.grant("EXTERNAL USE SCHEMA", "SCHEMA main.gold")
    assert sorted(engine.orders()) == ROWS
