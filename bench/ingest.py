"""JSON lines into a Delta streaming table, beside Spark Structured Streaming."""

import itertools
import json
import os
import random
from collections.abc import Iterator
from pathlib import Path

from bench.cache import cached, remove_tree
from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.program import Tarn, table_of
from tools.spark import start_spark

FILES = 16
# Spark needs it in advance. Tarn is given none, and finds it within its time.
SCHEMA = (
    "amount double, device struct<os: string, version: bigint>, id bigint, kind string, "
    "ok boolean, tags array<string>, time string, url string, user string"
)
CHECK = "SELECT count(*), sum(id), sum(device.version), sum(size(tags)), max(url) FROM {}"


def write_events(folder: Path, file_bytes: int) -> None:
    rng, ids = random.Random(1), itertools.count()
    devices = [json.dumps({"os": s, "version": v}) for s in ("ios", "android") for v in range(20)]
    tags = [json.dumps(["new", "sale", "mobile"][:count]) for count in range(4)]
    folder.mkdir()
    for number in range(FILES):
        with (folder / f"{number:02}.json").open("w") as file:
            written = 0
            while written < file_bytes:
                i, bits = next(ids), rng.getrandbits(96)
                written += file.write(
                    f'{{"id": {i}, "time": "2024-03-01T{i // 3600 % 24:02}:{i // 60 % 60:02}:'
                    f'{i % 60:02}Z", "user": "user{bits % 100_003}", '
                    f'"kind": "{("click", "view", "buy")[bits % 3]}", '
                    f'"amount": {bits % 10_007 / 100}, "ok": {"true" if bits % 7 else "false"}, '
                    f'"device": {devices[bits % 41 % 40]}, "tags": {tags[bits % 4]}, '
                    f'"url": "https://example.com/p/{bits >> 48:x}"}}\n'
                )


@benchmark
def ingest(run: Run) -> Iterator[Figure]:
    """Ingest 1 GB of JSON lines into a Delta streaming table, beside Spark."""
    size = run.size(1_000_000_000)
    with (
        cached(f"{size:,} bytes of JSON", lambda f: write_events(f / "in", size // FILES)) as lake,
        Tarn().serve(run.folder) as server,
    ):
        spark = start_spark(run.folder / "spark", cores=len(os.sched_getaffinity(0)))
        table, checkpoint = run.folder / "theirs", run.folder / "checkpoint"
        server.sql("CREATE SCHEMA b")
        server.sql("ALTER SCHEMA b DISABLE PREDICTIVE OPTIMIZATION")
        server.sql(f"CREATE EXTERNAL LOCATION lake URL '{lake}'")
        server.sql(f"CREATE EXTERNAL VOLUME b.raw LOCATION '{lake}/in'")
        source = "SELECT * FROM STREAM read_files('/Volumes/main/b/raw', format => 'json')"

        def ours() -> float:
            server.sql("DROP TABLE IF EXISTS b.events")
            statement = f"CREATE OR REFRESH STREAMING TABLE b.events AS {source}"
            return milliseconds(lambda: table_of(server.whole(server.submit(statement)))) / 1000

        def theirs() -> float:
            remove_tree(table)
            remove_tree(checkpoint)
            rows = spark.readStream.schema(SCHEMA).json(str(lake / "in"))
            writer = rows.writeStream.format("delta").trigger(availableNow=True)
            writer = writer.option("checkpointLocation", str(checkpoint))
            return milliseconds(lambda: writer.start(str(table)).awaitTermination()) / 1000

        try:
            mine, yardstick = medians(run.rounds(3), ours, theirs)
            want = [str(cell) for cell in spark.sql(CHECK.format(f"delta.`{table}`")).first()]
        finally:
            spark.stop()
        if (got := table_of(server.submit(CHECK.format("b.events")))[1]) != want:
            raise RuntimeError(f"Tarn's table has {got}, and Spark's {want}")
    yield Figure(f"{size:,} bytes of JSON lines", mine, "s", yardstick, "Spark", at_most=1 / 3)
