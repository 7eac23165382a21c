"""One small Spark session that writes Delta and reads Iceberg, tuned for tiny tables."""

import os
import sys
from pathlib import Path
from typing import Any

from tools import INSTALLED


def start_spark(folder: Path, cores: int | None = None) -> Any:
    """With `cores` it is tuned for large tables instead, as a benchmark's peer must be."""
    import pyspark
    from pyspark.sql import SparkSession

    os.environ.update(
        JAVA_HOME=str(INSTALLED / "java17/lib/jvm"),
        PYSPARK_PYTHON=sys.executable,
        SPARK_HOME=pyspark.__path__[0],
        SPARK_LOCAL_IP="127.0.0.1",
    )
    settings = {
        "spark.driver.extraClassPath": f"{INSTALLED}/spark/*",
        # Nothing runs long enough to repay an optimising compiler, or generated code.
        "spark.driver.extraJavaOptions": (
            "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC "
            "-Xms1g -Duser.timezone=UTC"
        ),
        "spark.sql.codegen.wholeStage": False,
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.driver.memory": "3g",
        "spark.log.level": "OFF",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.adaptive.enabled": False,
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.warehouse.dir": str(folder),
        "spark.sql.extensions": (
            "io.delta.sql.DeltaSparkSessionExtension,"
            "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
        ),
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.databricks.delta.retentionDurationCheck.enabled": False,
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": 1,
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.cache-enabled": False,
        "spark.sql.catalog.default_iceberg.warehouse": str(folder),
    }
    if cores:
        settings |= {
            "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -Duser.timezone=UTC",
            "spark.driver.memory": "6g",
            "spark.sql.codegen.wholeStage": True,
            "spark.sql.codegen.factoryMode": "FALLBACK",
            "spark.sql.adaptive.enabled": True,
            "spark.sql.shuffle.partitions": 2 * cores,
        }
    return SparkSession.builder.master(f"local[{cores or 1}]").config(map=settings).getOrCreate()
