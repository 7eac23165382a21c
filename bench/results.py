"""A large result, from the statement to `tarn sql`'s last byte."""

import subprocess
import sys
from collections.abc import Iterator

from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.program import PROGRAM, Tarn

COLUMNS = """id, id / 7 AS ratio, CAST(id / 100 AS DECIMAL(12, 2)) AS price,
    'customer ' || id AS name, timestamp_seconds(id) AS at"""
COPY = (
    "import duckdb, sys; duckdb.sql(f\"COPY (FROM '{sys.argv[1]}') TO '/dev/null' (FORMAT csv)\")"
)


@benchmark
def results(run: Run) -> Iterator[Figure]:
    """Print 1,000,000 rows of five columns with `tarn sql`, and answer a trivial query."""
    rows = run.size(1_000_000)
    with Tarn().serve(run.folder) as server:
        server.sql("CREATE SCHEMA s")
        server.sql(f"CREATE TABLE s.t AS SELECT {COLUMNS} FROM range({rows})")
        env = Tarn({"TARN_URL": server.url, "TARN_TOKEN": server.token}).env

        def timed(*command: object) -> float:
            words = list(map(str, command))
            return milliseconds(
                lambda: subprocess.run(words, env=env, stdout=subprocess.DEVNULL, check=True)
            )

        formats = "csv", "json", "table"
        *ours, theirs = medians(
            run.rounds(3),
            *(lambda f=f: timed(PROGRAM, "sql", "--format", f, "-c", "TABLE s.t") for f in formats),
            lambda: timed(sys.executable, "-c", COPY, f"{server.home}/storage/**/part-*.parquet"),
        )
        for name, value in zip(formats, ours, strict=True):
            yield Figure(f"{rows:,} rows as {name}", value, "ms", theirs, "DuckDB writes CSV")
        [trivial] = medians(run.rounds(30), lambda: milliseconds(lambda: server.sql("SELECT 1")))
        yield Figure("SELECT 1 over HTTP", trivial, "ms")
