"""What a row filter and a mask cost: sanitising, a repeated plan, and a plan after an append."""

import json
import re
import statistics
from collections.abc import Iterator
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import write_deltalake

from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.program import Server, Tarn

ROWS = """SELECT i AS id, i % {files} AS part, ['eu', 'us'][1 + (hash(i) % 2)::int] AS region,
    (hash(i, 1) % 1000000000)::varchar AS ssn, md5(i::varchar) AS note, i * 0.01::double AS amount
    FROM range({rows}) t (i)"""
SANITISED = """SELECT * REPLACE (concat('***', right(ssn, 4)) AS ssn)
    FROM read_parquet('{folder}/*/*.parquet') WHERE region = 'eu'"""
SET_UP = [
    "CREATE SCHEMA main.s",
    "CREATE TABLE main.s.regions AS SELECT 'admin' AS reader, 'eu' AS region",
    "CREATE FUNCTION main.s.by_group(r STRING) RETURN r = 'eu' OR is_account_group_member('hr')",
    "CREATE FUNCTION main.s.by_look_up(r STRING) RETURN EXISTS "
    "(SELECT 1 FROM main.s.regions WHERE region = r AND reader = current_user())",
    "CREATE FUNCTION main.s.hide(ssn STRING) RETURN concat('***', right(ssn, 4))",
]


def write(folder: Path, files: int, rows: int) -> None:
    data: pa.Table = duckdb.sql(ROWS.format(files=files, rows=rows)).to_arrow_table()
    write_deltalake(folder, data, partition_by=["part"], mode="append")


def protect(server: Server, table: str, row_filter: str = "by_group") -> None:
    server.sql(f"ALTER TABLE main.lake.{table} ALTER COLUMN ssn SET MASK main.s.hide")
    server.sql(f"ALTER TABLE main.lake.{table} SET ROW FILTER main.s.{row_filter} ON (region)")


class Planner:
    def __init__(self, server: Server, table: str) -> None:
        self.connection: HTTPConnection = server.connect()
        self.path = server.table_path("lake", table)
        self.headers = {"Authorization": f"Bearer {server.token}"}

    def plan(self, body: object = None) -> bytes:
        self.connection.request("POST", f"{self.path}/plan", json.dumps(body or {}), self.headers)
        answer = self.connection.getresponse().read()
        if b'"status":"completed"' not in answer:
            raise RuntimeError(answer[:500])
        return answer

    def repeated_ms(self, body: object) -> float:
        return statistics.median(milliseconds(lambda: self.plan(body)) for _ in range(50))


def sanitised(server: Server) -> int:
    text = server.request("/metrics").body.decode()
    return int(re.findall(r"^tarn_sanitised_files_total (\d+)", text, re.M)[0])


def first_plan(run: Run, server: Server, table: str, what: str) -> Figure:
    """Each round sets the policy again, which discards the copies."""
    folder, planner = run.folder / "lake" / table, Planner(server, table)

    def ours() -> float:
        protect(server, table)
        return milliseconds(planner.plan)

    def bare() -> float:
        target = (
            f"'{run.folder}/bare' (FORMAT parquet, COMPRESSION zstd, PARTITION_BY part, OVERWRITE)"
        )
        return milliseconds(
            lambda: duckdb.sql(f"COPY ({SANITISED.format(folder=folder)}) TO {target}")
        )

    planner.plan()
    size = sum(file.stat().st_size for file in folder.glob("*/*.parquet")) / 1e6
    our_ms, bare_ms = medians(run.rounds(3), ours, bare)
    return Figure(f"sanitising {what} ({size:.0f} MB)", our_ms, "ms", bare_ms, "DuckDB's COPY")


@benchmark
def policies(run: Run) -> Iterator[Figure]:
    """Sanitise tables under a row filter and a mask, and plan them beside an unprotected one."""
    files, lake = run.size(1000), run.folder / "lake"
    for table in ("plain", "by_group", "by_look_up"):
        write(lake / table, files, files * 200)
    write(lake / "large", 4, run.size(2_000_000))
    with Tarn().serve(run.folder / "tarn", "--mount", f"main.lake={lake}") as server:
        for statement in SET_UP:
            server.sql(statement)
        yield first_plan(run, server, "large", "4 large files")
        yield first_plan(run, server, "by_group", f"{files} small files")
        protect(server, "by_look_up", "by_look_up")
        plain = Planner(server, "plain")
        scans = {
            "all files": {},
            "one file": {"filter": {"type": "eq", "term": "part", "value": 7}},
        }
        for table in ("by_group", "by_look_up"):
            ours = Planner(server, table)
            for keeps, body in scans.items():
                turns = (partial(planner.repeated_ms, body) for planner in (ours, plain))
                our_ms, plain_ms = medians(run.rounds(7), *turns)
                what = f"repeated plan of {keeps}, filter {table.replace('_', ' ')}"
                yield Figure(what, our_ms, "ms", plain_ms, "unprotected", at_most=2)
        before = sanitised(server)
        write(lake / "by_group", 1, 1000)
        yield Figure(
            "plan after a one-file append", milliseconds(Planner(server, "by_group").plan), "ms"
        )
        yield Figure("sanitised for it", sanitised(server) - before, "files", at_most=1, at_least=1)
