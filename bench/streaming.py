"""How soon an upsert into a bronze Iceberg table shows in a continuous silver Delta table."""

import random
import statistics
import time
from collections.abc import Iterator

from bench.harness import Figure, Run, benchmark
from tools.iceberg_java import upserting
from tools.program import Tarn

UPSERTS_PER_COMMIT = 100


@benchmark
def streaming(run: Run) -> Iterator[Figure]:
    """From Flink's kind of commit on a bronze table to PyIceberg's read of the silver one."""
    rng, rows = random.Random(1), run.size(1_000_000)
    with Tarn().serve(run.folder) as server:
        server.sql("CREATE SCHEMA s")
        server.sql(
            "CREATE TABLE s.bronze USING ICEBERG AS "
            f"SELECT id, md5(CAST(id AS STRING)) AS name, 0L AS seq FROM range({rows})"
        )
        server.sql(
            "CREATE STREAMING TABLE s.silver TRIGGER CONTINUOUS "
            "TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'iceberg') "
            "FLOW AUTO CDC FROM STREAM s.bronze KEYS (id) SEQUENCE BY seq"
        )
        catalog, seconds = server.catalog(), []

        def read(seq: int) -> list[int]:
            scan = catalog.load_table("s.silver").scan(f"seq = {seq}", ("id",))
            return sorted(scan.to_arrow()["id"].to_pylist())

        with upserting(server.rest_uri, server.token, "s.bronze", run.folder) as commit:
            for seq in range(1, run.rounds(20) + 1):
                keys = sorted(rng.sample(range(2 * rows), UPSERTS_PER_COMMIT))
                time.sleep(rng.random() / 2)  # out of step with the server's looks
                commit(",".join(f"{key}=changed={seq}" for key in keys))
                started = time.perf_counter()
                while read(seq) != keys:
                    if time.perf_counter() - started > 60:
                        raise RuntimeError(f"no upsert came: {server.sql('SHOW JOBS LIMIT 3')}")
                    time.sleep(0.1)
                seconds.append(time.perf_counter() - started)
    what = f"{UPSERTS_PER_COMMIT} upserts on {rows:,} rows, until read"
    yield Figure(f"{what}, median", statistics.median(seconds), "s")
    yield Figure(f"{what}, slowest of {len(seconds)}", max(seconds), "s", at_most=5)
