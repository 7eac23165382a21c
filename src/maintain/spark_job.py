"""The job that Tarn submits to Spark. It rewrites Parquet files, and knows no table format.

Its plan, which spark.cc writes, lies beside it. No Python runs on the executors.
"""

from __future__ import annotations

import fcntl
import functools
import json
import os
import re
import signal
import threading
from pathlib import Path
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession, types
from pyspark.sql import functions as f

HERE = Path(__file__).parent
PLAN = json.loads((HERE / "plan.json").read_text(encoding="utf-8"))
SAMPLE_ROWS = 100_000
FILE_LIST = """path STRING, file INT, part INT, first_row_id LONG, version LONG,
    deletes ARRAY<INT>, words ARRAY<STRUCT<word: LONG, bits: LONG>>"""

# These decide what is read and written, so a cluster's own defaults must not.
SETTINGS = {
    "spark.sql.caseSensitive": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.parquet.compression.codec": "zstd",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96TimestampConversion": "false",
    "spark.sql.parquet.fieldId.read.enabled": "false",
    "spark.sql.parquet.fieldId.write.enabled": "true",
    "spark.sql.parquet.filterPushdown": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.writeLegacyFormat": "false",
}
S3_SETTINGS = {
    "s3.access-key-id": "access.key",
    "s3.secret-access-key": "secret.key",
    "s3.session-token": "session.token",
    "s3.endpoint": "endpoint",
    "s3.region": "endpoint.region",
    "s3.path-style-access": "path.style.access",
    "s3.sse.key": "encryption.key",
}


def hadoop_settings() -> dict[str, str]:
    given = json.loads(os.environ["TARN_CREDENTIALS"])
    settings = {f"fs.s3a.{S3_SETTINGS[k]}": v for k, v in given.items() if k in S3_SETTINGS}
    if "s3.sse.key" in given:
        settings["fs.s3a.encryption.algorithm"] = "SSE-KMS"
    provider = "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider"
    return settings | {
        "fs.s3a.aws.credentials.provider": provider,
        "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
        "mapreduce.output.basename": PLAN["file_name"].replace("%", "%%"),
        "parquet.writer.version": "v1",
    }


def hadoop_url(url: str) -> str:
    return re.sub("^s3:", "s3a:", url)


def reader(spark: SparkSession, schema: Any) -> Any:
    return spark.read.schema(schema).option("__globPaths__", "false").option("mode", "FAILFAST")


def spark_type(kind: Any, field_id: int) -> Any:
    """Spark's JSON for Iceberg's."""

    def part(name: str) -> Any:
        return spark_type(kind[name], kind[f"{name}-id"])

    if isinstance(kind, str):
        narrow = PLAN["narrow_types"].get(str(field_id))
        names = {"int": "integer", "timestamp": "timestamp_ntz", "timestamptz": "timestamp"}
        return narrow if narrow in ("byte", "short") else names.get(kind, kind)
    if kind["type"] == "list":
        return {"type": "array", "elementType": part("element"), "containsNull": True}
    if kind["type"] == "map":
        parts = {"keyType": part("key"), "valueType": part("value")}
        return {"type": "map", **parts, "valueContainsNull": True}
    return {"type": "struct", "fields": [spark_field(field) for field in kind["fields"]]}


def spark_field(field: Any) -> Any:
    kind = spark_type(field["type"], field["id"])
    metadata = {"parquet.field.id": field["id"]} if PLAN["ids"] and field["id"] >= 0 else {}
    return {"name": field["name"], "type": kind, "nullable": True, "metadata": metadata}


def spark_schema(schema: Any) -> types.StructType:
    return types.StructType.fromJson(spark_type(schema, -1))


TARGET = spark_schema(PLAN["schema"])


def read(spark: SparkSession, source: Any, files: DataFrame) -> DataFrame:
    """The table's columns as c0, c1 and so on, beside what `files` says of each row's file."""
    schema = spark_schema(source["schema"])
    rows = reader(spark, schema).parquet(*map(hadoop_url, source["urls"]))
    # The join below would otherwise meet the table's own names.
    origin = rows.metadataColumn("_metadata")
    path = f.regexp_replace(origin["file_path"], "^[a-z0-9]+:(//[^/]*)?", "")
    values = [
        f.col("`{}`".format(field.name.replace("`", "``"))).cast(TARGET[i].dataType).alias(f"c{i}")
        for field, i in zip(schema, source["columns"] or range(len(TARGET)))  # noqa: B905
    ]
    decoded = f.url_decode(f.replace(path, f.lit("+"), f.lit("%2B")))
    rows = rows.select(*values, decoded.alias("path"), origin["row_index"].alias("position"))
    rows = rows.join(f.broadcast(files.drop("words")), "path", "left")
    unknown = f.raise_error(f.concat(f.lit("no such input: "), "path"))
    return rows.withColumn("file", f.coalesce("file", unknown))


def live_rows(spark: SparkSession) -> DataFrame:
    files = reader(spark, FILE_LIST).json(hadoop_url(PLAN["file_list"]))
    reads = [(source["columns"], read(spark, source, files)) for source in PLAN["sources"]]
    rows = functools.reduce(DataFrame.union, (rows for keys, rows in reads if not keys))
    words = files.select("file", f.inline("words"))
    rows = rows.withColumn("word", f.shiftright("position", 6))
    rows = rows.join(words, ["file", "word"], "left")
    rows = rows.where("bits IS NULL OR getbit(bits, CAST(position % 64 AS INT)) = 0")
    deletes = [(keys, deleted) for keys, deleted in reads if keys]
    if deletes and rows.count() != sum(part["rows"] for part in PLAN["parts"]):
        raise RuntimeError("the files do not have the rows that their footers count")
    for keys, deleted in deletes:
        deleted = deleted.selectExpr("file AS number", *(f"c{i} AS k{i}" for i in keys))
        same = " AND ".join(f"c{i} <=> k{i}" for i in keys)
        rows = rows.join(deleted, f.expr(f"{same} AND array_contains(deletes, number)"), "anti")
    if PLAN["lineage"]:
        row_id, version = f"c{len(TARGET) - 2}", f"c{len(TARGET) - 1}"
        rows = rows.withColumn(row_id, f.expr(f"coalesce({row_id}, first_row_id + position)"))
        rows = rows.withColumn(version, f.coalesce(version, "version"))
    return rows


def find_key(fields: Any, parent: Column | None, key_id: int) -> Column | None:
    """The key's value, in a type that sorts alike and that Python carries."""
    for i, field in enumerate(fields):
        value = f.col(f"c{i}") if parent is None else parent[field["name"]]
        kind = field["type"]
        if field["id"] == key_id:
            if kind in ("date", "timestamp", "timestamptz"):
                return f.unix_micros(value.cast("timestamp"))
            return f.hex(value) if kind == "binary" else value
        members = kind.get("fields", []) if isinstance(kind, dict) else []
        if (found := find_key(members, value, key_id)) is not None:
            return found
    return None


def coordinate(key: Column, steps: list[tuple[Any, int]]) -> Column:
    """A binary search among each step's least value. NULL fails every test, and so comes first."""
    if len(steps) <= 1:
        return f.lit(steps[0][1] if steps else 0)
    half = len(steps) // 2
    upper = f.when(key >= f.lit(steps[half][0]), coordinate(key, steps[half:]))
    return upper.otherwise(coordinate(key, steps[:half]))


def place(rows: DataFrame) -> Column:
    """What rows are sorted by: as in cluster_order.cc, the keys' ranks along a Hilbert curve."""
    keys: list[Any] = [find_key(PLAN["schema"]["fields"], None, key) for key in PLAN["keys"]]
    if len(keys) <= 1:
        return keys[0] if keys else f.lit(0)
    share = SAMPLE_ROWS / max(SAMPLE_ROWS, sum(part["rows"] for part in PLAN["parts"]))
    sample = rows.select(*keys).sample(share).collect()
    side, cell = 1 << PLAN["bits"], f.lit(0)
    for i, key in enumerate(keys):
        values = sorted(row[i] for row in sample if row[i] is not None and row[i] == row[i])
        tiles: dict[Any, list[int]] = {}
        for tile in range(side if values else 0):
            tiles.setdefault(values[tile * len(values) // side], []).append(tile)
        steps = [(least, (held[0] + held[-1]) // 2) for least, held in tiles.items()]
        cell = cell * side + coordinate(key, steps)
    curve = f.split(f.lit(",".join(map(str, PLAN["curve"]))), ",").cast("array<int>")
    return curve[cell]


def write(rows: DataFrame) -> None:
    parts = PLAN["parts"]
    rows = rows.withColumn("place", place(rows))
    order = ["place", "file", "position"]
    # A partition that fits one file has one value to cut by, so no range ends inside it.
    is_large = f.col("part").isin([i for i, part in enumerate(parts) if part["files"] > 1])
    cuts = [f.when(is_large, f.col(name)) for name in order]
    rows = rows.repartitionByRange(sum(part["files"] for part in parts), "part", *cuts)
    columns = [f.col(f"c{i}").alias(c.name, metadata=c.metadata) for i, c in enumerate(TARGET)]
    rows = rows.withColumnRenamed("part", PLAN["part_column"])
    rows = rows.sortWithinPartitions(PLAN["part_column"], *order)
    writer = rows.select(*columns, PLAN["part_column"]).write.partitionBy(PLAN["part_column"])
    writer.parquet(hadoop_url(PLAN["output"]))


def rewrite(spark: SparkSession) -> dict[str, Any]:
    # Set only now, the keys are in none of the settings that Spark shows or logs.
    for name, value in hadoop_settings().items():
        spark.sparkContext._jsc.hadoopConfiguration().set(name, value)
    rows, counts = live_rows(spark), []
    if any(source["columns"] for source in PLAN["sources"]):
        found = dict(rows.groupBy("part").count().collect())
        counts = [found.get(part, 0) for part in range(len(PLAN["parts"]))]
    write(rows)
    return {"application": spark.sparkContext.applicationId, "rows": counts}


def end_with_server() -> None:
    with (HERE / "plan.json").open() as lifeline:
        fcntl.flock(lifeline, fcntl.LOCK_SH)
    os.killpg(0, signal.SIGTERM)


def main() -> None:
    threading.Thread(target=end_with_server, daemon=True).start()
    try:
        with SparkSession.builder.appName(PLAN["name"]).config(map=SETTINGS).getOrCreate() as spark:
            (HERE / "result.json").write_text(json.dumps(rewrite(spark)))
    except Exception as error:
        causes = [line for line in str(error).splitlines() if not line.startswith("\t")]
        (HERE / "failure").write_text(f"{type(error).__name__}: " + " ".join(causes), "utf-8")
        raise


if __name__ == "__main__":
    main()
