"""PyIceberg, DuckDB, Spark and Trino as writers of a catalog's tables, behind one interface.

A table has the columns (id, name), until `evolve` makes them (id, label, score).
"""

import subprocess
from pathlib import Path

import pyarrow as pa

from tools import INSTALLED
from tools.readers import connect_duckdb

NAMESPACE = "lake"
JAVA_SOURCES = Path(__file__).parent / "java"


def java(tool, jars, *args):
    """Runs `java` or `javac` with `jars`, which are patterns beneath .tools, or folders."""
    path = ":".join(str(INSTALLED / jar) for jar in jars)
    quick = ("-J" if tool == "javac" else "") + "-XX:TieredStopAtLevel=1"
    command = [INSTALLED / "java17/lib/jvm/bin" / tool, quick, "-cp", path, *args]
    return subprocess.run(command, capture_output=True, text=True)


def values(rows):
    return "VALUES " + ", ".join(map(repr, rows))


class PyIceberg:
    def __init__(self, server, minio):
        # The endpoint and the region are left for the server to supply.
        keys = {name: value for name, value in minio.properties.items() if "access-key" in name}
        self.catalog = server.catalog(**keys)

    def load(self, table):
        return self.catalog.load_table((NAMESPACE, table))

    def arrow(self, table, rows):
        schema = self.load(table).schema().as_arrow()
        return pa.table(list(zip(*rows, strict=True)), schema=schema)

    def create(self, table, format_version=2):
        schema = pa.schema({"id": pa.int64(), "name": pa.string()})
        properties = {"format-version": str(format_version)}
        self.catalog.create_table((NAMESPACE, table), schema, properties=properties)

    def append(self, table, rows):
        self.load(table).append(self.arrow(table, rows))

    def delete(self, table, id):
        self.load(table).delete(f"id = {id}")

    def merge(self, table, rows):
        self.load(table).upsert(self.arrow(table, rows), join_cols=["id"])

    def evolve(self, table):
        from pyiceberg.types import IntegerType

        with self.load(table).update_schema() as update:
            update.rename_column("name", "label").add_column("score", IntegerType())

    def partition(self, table):
        with self.load(table).update_spec() as update:
            update.add_field("id", "bucket[2]")

    def rows(self, table, snapshot_id=None):
        found = self.load(table).scan(snapshot_id=snapshot_id).to_arrow()
        return sorted(tuple(row.values()) for row in found.to_pylist())


class SqlEngine:
    """What the three dialects share."""

    @property
    def prefix(self):
        return f"{self.catalog}.{NAMESPACE}"

    def run(self, statement, table):
        return self.sql(statement.replace("$t", f"{self.prefix}.{table}"))

    def append(self, table, rows):
        self.run(f"INSERT INTO $t {values(rows)}", table)

    def delete(self, table, id):
        self.run(f"DELETE FROM $t WHERE id = {id}", table)

    def merge(self, table, rows):
        self.run(
            f"MERGE INTO $t AS t USING (SELECT * FROM ({values(rows)}) AS v (id, name)) AS s "
            "ON t.id = s.id WHEN MATCHED THEN UPDATE SET name = s.name "
            "WHEN NOT MATCHED THEN INSERT (id, name) VALUES (s.id, s.name)",
            table,
        )

    def evolve(self, table):
        self.run("ALTER TABLE $t RENAME COLUMN name TO label", table)
        self.run("ALTER TABLE $t ADD COLUMN score int", table)

    def rows(self, table, snapshot_id=None):
        when = "" if snapshot_id is None else self.AS_OF.format(snapshot_id)
        return sorted(map(tuple, self.run(f"SELECT * FROM $t {when}", table)))


class DuckDB(SqlEngine):
    AS_OF = "AT (VERSION => {})"
    catalog = "tarn"

    def __init__(self, server, minio):
        self.db = connect_duckdb("avro", "httpfs", "iceberg")
        self.db.sql(minio.duckdb_secret)
        self.db.sql(
            "ATTACH 'main' AS tarn "
            f"(TYPE iceberg, ENDPOINT '{server.rest_uri}', TOKEN '{server.token}')"
        )

    def sql(self, statement):
        return self.db.execute(statement).fetchall()

    def create(self, table, format_version=2):
        options = f"WITH ('format-version' = {format_version})"
        self.run(f"CREATE TABLE $t (id bigint, name varchar) {options}", table)

    def partition(self, table):
        self.run("ALTER TABLE $t SET PARTITIONED BY (bucket(2, id))", table)


class Spark(SqlEngine):
    AS_OF = "VERSION AS OF {}"

    def __init__(self, server, minio, session):
        # A session keeps a catalog for good, so each server gets a name of its own.
        self.session, self.catalog = session, f"tarn_{server.port}"
        setting = f"spark.sql.catalog.{self.catalog}"
        settings = {"type": "rest", "uri": server.rest_uri, "token": server.token}
        settings |= {**minio.properties, "cache-enabled": "false", "rest-catalog-purge": "true"}
        session.conf.set(setting, "org.apache.iceberg.spark.SparkCatalog")
        for key, value in settings.items():
            session.conf.set(f"{setting}.{key}", value)

    def sql(self, statement):
        return self.session.sql(statement).collect()

    def load(self, table):
        """The table as Iceberg's Java library has it."""
        util = self.session._jvm.org.apache.iceberg.spark.Spark3Util
        return util.loadIcebergTable(self.session._jsparkSession, f"{self.prefix}.{table}")

    def create(self, table, format_version=2):
        self.run(
            "CREATE TABLE $t (id bigint, name string) USING iceberg TBLPROPERTIES "
            f"('format-version' = {format_version}, 'write.merge.mode' = 'merge-on-read')",
            table,
        )

    def partition(self, table):
        bucket = self.session._jvm.org.apache.iceberg.expressions.Expressions.bucket("id", 2)
        self.load(table).updateSpec().addField(bucket).commit()


class Trino(SqlEngine):
    AS_OF = "FOR VERSION AS OF {}"

    def __init__(self, server, node):
        self.sql, self.catalog = node.query, f"tarn_{server.port}"

    @staticmethod
    def catalog_file(server, minio):
        settings = {
            "connector.name": "iceberg",
            "iceberg.catalog.type": "rest",
            "iceberg.rest-catalog.uri": server.rest_uri,
            "iceberg.rest-catalog.security": "OAUTH2",
            "iceberg.rest-catalog.oauth2.token": server.token,
            # PyIceberg cannot read delete files in this encoding.
            "parquet.writer.delta-length-byte-array-encoding-enabled": "false",
            "fs.local.enabled": "true",
            "local.location": "/",
            "fs.s3.enabled": "true",
            "s3.endpoint": minio.properties["s3.endpoint"],
            "s3.region": minio.properties["s3.region"],
            "s3.path-style-access": "true",
            "s3.aws-access-key": minio.properties["s3.access-key-id"],
            "s3.aws-secret-key": minio.properties["s3.secret-access-key"],
        }
        return "".join(f"{key}={value}\n" for key, value in settings.items())

    def create(self, table, format_version=2):
        options = f"WITH (format_version = {format_version})"
        self.run(f"CREATE TABLE $t (id bigint, name varchar) {options}", table)

    def partition(self, table):
        self.run("ALTER TABLE $t SET PROPERTIES partitioning = ARRAY['bucket(id, 2)']", table)
