"""`tarn verify`, as a whole process."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, write_deltalake

from bench.big_table import Shape
from bench.cache import big_table
from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools import INSTALLED
from tools.program import PROGRAM, Tarn


def measure(run: Run, what: str, table: Path, rows: bool) -> Iterator[Figure]:
    output, peak = run.folder / what, run.folder / "peak"
    Tarn().sync(table, "--output", output)
    command = [INSTALLED / "test/bin/time", "--format=%M", f"--output={peak}", PROGRAM, "verify"]
    words = list(map(str, [*command, table, "--output", output, *["--rows"] * rows]))

    def read() -> object:
        delta = DeltaTable(table)
        return sum(map(len, delta.to_pyarrow_dataset().to_batches())) if rows else delta

    ours, theirs = medians(
        run.rounds(3),
        lambda: milliseconds(lambda: subprocess.check_output(words)),
        lambda: milliseconds(read),
    )
    yield Figure(what, ours, "ms", theirs, f"delta-rs {'reads' if rows else 'opens'} it")
    yield Figure("  peak memory", int(peak.read_text()) * 1024 / 1e6, "MB", at_most=200)


@benchmark
def verify(run: Run) -> Iterator[Figure]:
    """Verify the metadata of 100,000 and 1,000,000 files, and 20,000,000 rows."""
    for files in 100_000, 1_000_000:
        with big_table(shape := Shape(run.size(files))) as table:
            yield from measure(run, str(shape), table.root, rows=False)
    count = run.size(5_000_000)
    ratio = pc.random(count, initializer=1)
    number = pc.multiply(ratio, 1e9).cast(pa.int64(), safe=False)
    rows = {
        "ratio": ratio,
        "number": number,
        "text": number.cast(pa.string()),
        "at": number.cast(pa.timestamp("us", "UTC")),
    }
    for _ in range(4):
        write_deltalake(run.folder / "t", pa.table(rows), mode="append")
    yield from measure(run, f"{4 * count:,} rows of 4 columns", run.folder / "t", rows=True)
