"""Compaction and clustering of Iceberg tables, beside Spark's rewrite_data_files."""

import contextlib
import itertools
import re
import statistics
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from bench.cache import cached, remove_tree
from bench.harness import Figure, Run, benchmark, milliseconds
from tools.program import SQL_PATH, Server, Tarn
from tools.readers import connect_duckdb
from tools.spark import start_spark

ROWS_IN_FILE = 15_000
FILE_BYTES = 128 << 20
KEYS = ("customer", "amount")
MEBIBYTE = 1 << 20


def generate(count: int, folder: Path) -> None:
    """Orders, by time. The keys are independent of that and of each other; one is skewed."""
    db = connect_duckdb()
    for n in range(count):
        rows = db.sql(
            "SELECT i AS id, TIMESTAMP '2026-01-01' + to_milliseconds(i * 50) AS placed, "
            "CAST(hash(i) % 1000000 AS BIGINT) AS customer, "
            "CAST(100 * exp(hash(-i) % 100000 / 10000) AS BIGINT) AS amount, "
            "['open', 'paid', 'sent', 'lost'][CAST(hash(i, 1) % 4 AS INT) + 1] AS state, "
            "md5(CAST(i AS VARCHAR)) AS token, 'page/' || hash(i, 2) % 5000 AS referrer "
            f"FROM range({n * ROWS_IN_FILE}, {(n + 1) * ROWS_IN_FILE}) AS t (i)"
        )
        pq.write_table(rows.to_arrow_table(), folder / f"{n:05}.parquet", compression="zstd")


def peak_mebibytes(pid: int) -> float:
    """The sum of the peaks of a process and its children. It starts each on a new peak."""
    folder = Path(f"/proc/{pid}")
    children = " ".join(file.read_text() for file in folder.glob("task/*/children")).split()
    found = re.search(r"VmHWM:\s+(\d+)", (folder / "status").read_text())
    (folder / "clear_refs").write_text("5")
    return int(found[1] if found else 0) / 1024 + sum(map(peak_mebibytes, map(int, children)))


class Lake:
    def __init__(self, server: Server, data: Path) -> None:
        self.server, self.catalog, self.data = server, server.catalog(), data
        self.catalog.create_namespace("lake")
        server.sql("ALTER SCHEMA lake DISABLE PREDICTIVE OPTIMIZATION")

    @contextlib.contextmanager
    def table(self, count: int, file_bytes: int) -> Iterator[Any]:
        """A new table of hard links to the first `count` files."""
        sources = sorted(self.data.glob("*.parquet"))[:count]
        table = self.catalog.create_table(
            f"lake.t{uuid.uuid4().hex}",
            pq.read_schema(sources[0]),
            properties={"write.target-file-size-bytes": str(file_bytes)},
        )
        folder = Path(table.location().removeprefix("file://"))
        for source in sources:
            (folder / source.name).hardlink_to(source)
        table.add_files([(folder / source.name).as_uri() for source in sources])
        yield table
        remove_tree(folder)

    def optimize(self, table: Any, clauses: str = "") -> None:
        answer = self.server.submit(f"OPTIMIZE {'.'.join(table.name())} {clauses}")
        while answer["status"]["state"] == "RUNNING":
            time.sleep(0.1)
            answer = self.server.request(f"{SQL_PATH}/{answer['statement_id']}").json()
        if answer["status"]["state"] != "SUCCEEDED":
            raise AssertionError(answer["status"])


class Spark:
    def __init__(self, session: Any, server: Server) -> None:
        self.session, self.pid = session, session._jvm.ProcessHandle.current().pid()
        session.conf.set("spark.sql.catalog.tarn", "org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"type": "rest", "uri": server.rest_uri, "token": server.token}.items():
            session.conf.set(f"spark.sql.catalog.tarn.{key}", value)

    def optimize(self, table: Any, arguments: str = "") -> None:
        name = ".".join(table.name())
        self.session.sql(f"CALL tarn.system.rewrite_data_files(table => '{name}'{arguments})")


@contextlib.contextmanager
def contestants(run: Run, *flags: str) -> Iterator[tuple[Lake, Spark]]:
    count = run.size(2000)
    with (
        cached(f"{count} small files", partial(generate, count)) as data,
        Tarn().serve(run.folder / "tarn", *flags) as server,
    ):
        session = start_spark(run.folder, cores=2)
        try:
            yield Lake(server, data), Spark(session, server)
        finally:
            session.stop()


def files_of(table: Any, count: int) -> list[Any]:
    """Raises unless they hold the rows of `count` files."""
    files = [task.file for task in table.refresh().scan().plan_files()]
    if sum(file.record_count for file in files) != count * ROWS_IN_FILE or len(files) >= count:
        raise AssertionError(f"{len(files)} files are not a rewrite of {count}")
    return files


def compact(lake: Lake, count: int, optimize: Callable[[Any], None], pid: int) -> list[float]:
    """Milliseconds, and mebibytes of memory and of output."""
    with lake.table(count, FILE_BYTES) as table:
        peak_mebibytes(pid)
        elapsed = milliseconds(lambda: optimize(table))
        size = sum(file.file_size_in_bytes for file in files_of(table, count))
        return [elapsed, peak_mebibytes(pid), size / MEBIBYTE]


@benchmark
def compaction(run: Run) -> Iterator[Figure]:
    """Compact 2,000 small files, about 1 GB, beside a warm Spark."""
    count = run.size(2000)
    with contestants(run) as (lake, spark):
        compact(lake, count // 5, spark.optimize, spark.pid)
        turns = [
            compact(lake, count, lake.optimize, lake.server.process.pid)
            + compact(lake, count, spark.optimize, spark.pid)
            for _ in range(run.rounds(3))
        ]
    elapsed, memory, size, *theirs = map(statistics.median, zip(*turns, strict=True))
    yield Figure("time", elapsed, "ms", theirs[0], "Spark", at_most=1 / 3)
    yield Figure("memory", memory, "MiB", theirs[1], "Spark", at_most=0.25)
    yield Figure("output", size, "MiB", theirs[2], "Spark", at_most=1)


def percentiles(table: Any) -> dict[str, list[float]]:
    sample = table.scan(selected_fields=KEYS, limit=100_000).to_arrow()
    return {key: statistics.quantiles(sample[key].to_pylist(), n=100) for key in KEYS}


def files_read(table: Any, key: str, cuts: list[float]) -> float:
    """On average, by a filter from one percentile to the next, as PyIceberg plans it."""
    return statistics.mean(
        len(table.scan(f"{key} >= {round(low)} and {key} <= {round(high)}").plan_files())
        for low, high in itertools.pairwise(cuts)
    )


@benchmark
def clustering(run: Run) -> Iterator[Figure]:
    """Cluster by two columns, beside Spark's Z-order; and a table of four times the memory cap."""
    count, keys = run.size(200), ", ".join(KEYS)
    zorder = f", strategy => 'sort', sort_order => 'zorder({keys})'"
    with contextlib.ExitStack() as stack:
        lake, spark = stack.enter_context(contestants(run, "--statement-memory", "256MiB"))
        theirs = stack.enter_context(lake.table(count, 2 * MEBIBYTE))
        cuts = percentiles(theirs)
        spark_ms = milliseconds(lambda: spark.optimize(theirs, zorder))
        # Spark misses a small target by far, and only files of like size can be compared.
        sizes = [file.file_size_in_bytes for file in files_of(theirs, count)]
        ours = stack.enter_context(lake.table(count, sum(sizes) // len(sizes)))
        lake.server.sql(f"ALTER TABLE {'.'.join(ours.name())} CLUSTER BY ({keys})")
        yield Figure("time", milliseconds(lambda: lake.optimize(ours)), "ms", spark_ms, "Spark")
        yield Figure("files", len(files_of(ours, count)), "in all", len(sizes), "Spark")
        for key in KEYS:
            read = [files_read(table, key, cuts[key]) for table in (ours, theirs)]
            yield Figure(f"a 1% range of {key}", read[0], "files", read[1], "Spark", at_most=1)
        with lake.table(run.size(2000), FILE_BYTES) as large:
            size = sum(task.file.file_size_in_bytes for task in large.scan().plan_files())
            elapsed = milliseconds(lambda: lake.optimize(large, f"ZORDER BY {keys}"))
            files_of(large, run.size(2000))
            yield Figure(f"{size / MEBIBYTE:,.0f} MiB under a cap of 256 MiB", elapsed, "ms")
