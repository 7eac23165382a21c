"""TPC-H through Tarn's SQL API, beside DuckDB and Spark on the same Parquet files."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from deltalake import convert_to_deltalake

from bench.cache import cached
from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.program import Server, Tarn, table_of
from tools.readers import connect_duckdb
from tools.spark import start_spark

TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
SMALL_SCALE = 0.01
FORMATS = ("delta", "iceberg")

type Rows = Sequence[Sequence[Any]]
type Engine = Callable[[str], Rows]


def generate(scale: float, folder: Path) -> None:
    """One Parquet file for each table, in a folder that is also a Delta table."""
    db = connect_duckdb("tpch")
    db.execute("SET enable_progress_bar = false")
    db.execute(f"CALL dbgen(sf = {scale})")
    for name in TABLES:
        (folder / name).mkdir(parents=True)
        db.table(name).to_parquet(str(folder / name / "rows.parquet"))
        convert_to_deltalake(folder / name)


def agrees(value: Any, expected: str) -> bool:
    if value is None:
        return expected in ("", "NULL")
    try:
        # TPC-H asks for two decimals, and engines round an average in different places.
        return math.isclose(float(value), float(expected), rel_tol=1e-12, abs_tol=1e-5)
    except (TypeError, ValueError):
        return str(value).strip() == expected.strip()


class Query:
    def __init__(self, number: int, text: str, answer: str) -> None:
        self.number, self.text = number, text.strip().removesuffix(";")
        self.answer = [line.split("|") for line in answer.splitlines()[1:]]

    def time(self, engine: Engine) -> float:
        """In milliseconds. Raises unless the rows are the reference answer, in its order."""
        rows: list[Sequence[Any]] = []
        elapsed = milliseconds(lambda: rows.extend(engine(self.text)))
        if len(rows) != len(self.answer):
            raise AssertionError(f"Q{self.number}: {len(rows)} rows for {len(self.answer)}")
        for row, expected in zip(rows, self.answer, strict=True):
            if len(row) != len(expected) or not all(map(agrees, row, expected)):
                raise AssertionError(f"Q{self.number}: {row} for {expected}")
        return elapsed


def queries(scale: float) -> list[Query]:
    found = connect_duckdb("tpch").sql(
        "SELECT query_nr, query, answer FROM tpch_queries() JOIN tpch_answers() USING (query_nr) "
        f"WHERE scale_factor = {scale} ORDER BY query_nr"
    )
    return [Query(*row) for row in found.fetchall()]


@contextlib.contextmanager
def tarn_with(data: Path, folder: Path) -> Iterator[Server]:
    """Serves the tables as main.delta and, from hard links to the same files, as main.iceberg."""
    flags = ["--mount", f"main.delta={data}", "--output", folder / "published"]
    with Tarn().serve(folder, *flags) as server:
        catalog = server.catalog()
        catalog.create_namespace("iceberg")
        for name in TABLES:
            source = data / name / "rows.parquet"
            table = catalog.create_table(f"iceberg.{name}", pq.read_schema(source))
            link = Path(table.location().removeprefix("file://"), "rows.parquet")
            link.hardlink_to(source)
            table.add_files([link.as_uri()])
        yield server


def ask_tarn(server: Server, schema: str, text: str) -> Rows:
    return table_of(server.whole(server.submit(text, schema=schema)))[1:]


def duckdb_on(data: Path) -> Engine:
    db = connect_duckdb()
    db.execute("SET enable_progress_bar = false")
    for name in TABLES:
        db.read_parquet(str(data / name / "rows.parquet")).create_view(name)
    return lambda text: db.execute(text).fetchall()


def data_at(scale: float) -> contextlib.AbstractContextManager[Path]:
    return cached(f"TPC-H at scale {scale}", partial(generate, scale))


def totals(rounds: int, scale: float, *engines: Engine) -> list[float]:
    """For each engine, the sum of the queries' median times."""
    each = [
        medians(rounds, *(partial(query.time, engine) for engine in engines))
        for query in queries(scale)
    ]
    return [sum(column) for column in zip(*each, strict=True)]


@benchmark
def tpch(run: Run) -> Iterator[Figure]:
    """TPC-H at scale factor 1 on Delta and on Iceberg, beside DuckDB; and a small query."""
    scale = SMALL_SCALE if run.quick else 1
    with data_at(scale) as data, tarn_with(data, run.folder) as server:
        ours = [partial(ask_tarn, server, schema) for schema in FORMATS]
        bare = duckdb_on(data)
        *times, theirs = totals(run.rounds(3), scale, *ours, bare)
        for schema, time in zip(FORMATS, times, strict=True):
            yield Figure(f"22 queries on {schema}", time, "ms", theirs, "DuckDB", at_most=1.2)
        for text in ("SELECT 1", "SELECT n_name FROM nation WHERE n_nationkey = 7"):
            asks = [partial(milliseconds, partial(engine, text)) for engine in (ours[0], bare)]
            time, theirs = medians(run.rounds(101), *asks)
            yield Figure(text, time, "ms", theirs, "DuckDB")


def spark_pass(spark: Any, data: Path, scale: float) -> float:
    for name in TABLES:
        spark.read.parquet(str(data / name / "rows.parquet")).createOrReplaceTempView(name)
    return sum(query.time(lambda text: spark.sql(text).collect()) for query in queries(scale))


@benchmark
def tpch_spark(run: Run) -> Iterator[Figure]:
    """TPC-H at scale factor 1, beside a Spark that has run the same queries at a small scale."""
    scale = SMALL_SCALE if run.quick else 1
    cores = len(os.sched_getaffinity(0))
    with contextlib.ExitStack() as stack:
        spark = start_spark(run.folder, cores=cores)
        stack.callback(spark.stop)
        with data_at(SMALL_SCALE) as small:
            spark_pass(spark, small, SMALL_SCALE)
        data = stack.enter_context(data_at(scale))
        theirs = spark_pass(spark, data, scale)
        server = stack.enter_context(tarn_with(data, run.folder / "tarn"))
        ours = totals(1, scale, *(partial(ask_tarn, server, schema) for schema in FORMATS))
    for schema, time in zip(FORMATS, ours, strict=True):
        yield Figure("Spark", theirs, "ms", time, f"Tarn on {schema}", at_least=5)
