"""Publish each Delta table of a corpus, and check what real Iceberg readers then return.

    ./run corpus FOLDER [--readers pyiceberg,duckdb,spark] [--only 'dv-*']

A corpus holds NAME.tar.zst archives, each with the table in NAME/delta and its rows in
NAME/expected. Each reader is asked for all rows, COUNT(*), and for each column its MIN and MAX
and the rows that equal either or are null: those catch unsafe bounds. A table passes when its
Delta files are untouched, none is copied, and every reader answers rightly.
FOLDER/exceptions.toml lists the tables that must be refused or may be copied, and the readers'
own faults.
"""

import argparse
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
from tools.program import PROGRAM
from tools.readers import DuckDB, PyIceberg, Reader, Spark
from tools.spark import start_spark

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
        expected = pq.read_table(root / "expected", coerce_int96_timestamp_unit="us")
        for name, reader in readers.items():
            if root.name not in rules[name] and (fault := ask(reader, metadata, expected)):
                yield f"{name} {fault}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--publish", default=f"{shlex.quote(str(PROGRAM))} sync {{table}} --json")
    parser.add_argument("--readers", default=",".join(READERS))
    parser.add_argument("--only", default="*", help="a pattern of table names")
    args = parser.parse_args()
    rules = tomllib.loads((args.corpus / "exceptions.toml").read_text())
    readers = {name: READERS[name]() for name in args.readers.split(",")}
    archives = sorted(args.corpus.rglob(f"{args.only}.tar.zst"))
    failed = 0
    for archive in archives:
        with tempfile.TemporaryDirectory() as scratch:
            root = unpack(archive, Path(scratch))
            try:
                found = list(faults(root, args.publish, readers, rules))
            except Exception as error:
                found = [f"{type(error).__name__}: {error}"]
        for fault in found:
            print(f"{root.name}: {' '.join(fault.split())[:300]}", flush=True)
        failed += bool(found)
    print(f"corpus: {len(archives) - failed} passed, {failed} failed")
    return int(failed > 0 or not archives)


if __name__ == "__main__":
    sys.exit(main())
