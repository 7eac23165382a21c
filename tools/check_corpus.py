"""Publish each Delta table of a corpus, and check what real Iceberg readers then return.

    ./run corpus FOLDER [--readers pyiceberg,duckdb,spark,tarn] [--only 'dv-*']

A corpus holds NAME.tar.zst archives, each with the table in NAME/delta and its rows in
NAME/expected. Each reader is asked for all rows, COUNT(*), and for each column its MIN and MAX
and the rows that equal either or are null: those catch unsafe bounds. A table passes when its
Delta files are untouched, none is copied, and every reader answers rightly.
FOLDER/exceptions.toml lists the tables that must be refused or may be copied, and the readers'
own faults. The reader `tarn` is Tarn's own SQL, on the Delta table itself.
"""

import argparse
import contextlib
import json
import shlex
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.table import StaticTable

from tools.answers import ask
from tools.program import PROGRAM, Server, SqlError, Tarn
from tools.readers import DuckDB, PyIceberg, Reader, Spark
from tools.spark import start_spark
from tools.sql_reader import TarnSql

READERS: dict[str, Callable[[], Reader]] = {
    "pyiceberg": PyIceberg,
    "duckdb": DuckDB,
    "spark": lambda: Spark(start_spark(Path(tempfile.gettempdir()))),
}


def unpack(archive: Path, into: Path) -> Path:
    with pa.input_stream(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        tar.extractall(into, filter="data")
    root = into / archive.name.removesuffix(".tar.zst")
    for log in root.rglob("*.json"):
        if b"@ROOT@" in (text := log.read_bytes()):
            log.write_bytes(text.replace(b"@ROOT@", bytes(root)))
    return root


def expected_rows(root: Path) -> pa.Table:
    return pq.read_table(root / "expected", coerce_int96_timestamp_unit="us")


def data_files(metadata: str) -> set[Path]:
    tasks = StaticTable.from_metadata(metadata).scan().plan_files()
    return {Path(task.file.file_path.removeprefix("file:")) for task in tasks}


def faults(root: Path, publish: str, readers: dict[str, Reader], rules: Any) -> Iterator[str]:
    table = root / "delta"
    before = {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}
    command = [word.replace("{table}", str(table)) for word in shlex.split(publish)]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    added = {file for file in table.glob("_delta_log/**/*") if file.is_file()} - before.keys()
    if added or any(not file.exists() or file.read_bytes() != old for file, old in before.items()):
        yield "the Delta table was changed"
    if run.returncode < 0:
        yield f"the publisher died of signal {-run.returncode}"
    elif run.returncode > 0:
        if root.name not in rules["must_refuse"] or not run.stderr.strip():
            yield f"refused: {run.stderr.strip()}"
    elif root.name in rules["must_refuse"]:
        yield f"published, though {rules['must_refuse'][root.name]}"
    else:
        metadata = json.loads(run.stdout)["metadata_location"]
        if root.name not in rules["may_copy"] and (copies := data_files(metadata) - before.keys()):
            yield f"lists a file that is not Delta's own: {copies.pop()}"
        expected = expected_rows(root)
        for name, reader in readers.items():
            if root.name not in rules[name] and (fault := ask(reader, metadata, expected)):
                yield f"{name} {fault}"


@contextlib.contextmanager
def serve(scratch: Path) -> Iterator[Server]:
    (scratch / "tables").mkdir()
    with Tarn().serve(scratch / "server") as server:
        server.sql("CREATE SCHEMA corpus")
        server.sql(f"CREATE EXTERNAL LOCATION corpus URL '{scratch}/tables'")
        yield server


def sql_faults(root: Path, server: Server, rules: Any) -> Iterator[str]:
    name = f"corpus.`{root.name}`"

    def register() -> None:
        # Any other table is one that this one is a clone of.
        for log in root.glob("*/_delta_log"):
            if (table := log.parent).name != "delta":
                server.sql(f"CREATE TABLE corpus.`{root.name}-{table.name}` LOCATION '{table}'")
        server.sql(f"CREATE TABLE {name} LOCATION '{root}/delta'")

    if root.name not in rules["must_refuse"]:
        register()
        expected = expected_rows(root)
        if fault := ask(TarnSql(server, expected.schema), name, expected):
            yield f"tarn {fault}"
        return
    with contextlib.suppress(SqlError):
        register()
        server.sql(f"SELECT * FROM {name}")
        yield f"tarn reads it, though {rules['must_refuse'][root.name]}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--publish", default=f"{shlex.quote(str(PROGRAM))} sync {{table}} --json")
    parser.add_argument("--readers", default=",".join([*READERS, "tarn"]))
    parser.add_argument("--only", default="*", help="a pattern of table names")
    args = parser.parse_args()
    rules = tomllib.loads((args.corpus / "exceptions.toml").read_text())
    names = args.readers.split(",")
    readers = {name: READERS[name]() for name in names if name != "tarn"}
    archives = sorted(args.corpus.rglob(f"{args.only}.tar.zst"))
    failed = 0
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(serve(scratch)) if "tarn" in names else None
        for archive in archives:
            root = unpack(archive, scratch / "tables")
            found: list[str] = []
            try:
                found += faults(root, args.publish, readers, rules) if readers else []
                found += sql_faults(root, server, rules) if server else []
            except Exception as error:
                found.append(f"{type(error).__name__}: {error}")
            for fault in found:
                print(f"{root.name}: {' '.join(fault.split())[:300]}", flush=True)
            failed += bool(found)
    print(f"corpus: {len(archives) - failed} passed, {failed} failed")
    return int(failed > 0 or not archives)


if __name__ == "__main__":
    sys.exit(main())
