"""What Compatibility Mode costs: the first copy, a refresh after an append, and one after none."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from bench.big_table import BigTable, Shape
from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.program import Tarn

PREFIX = "delta.universalFormat"


def await_file(path: Path) -> None:
    deadline = time.monotonic() + 60
    while not path.exists():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{path} did not appear")
        time.sleep(0.002)


@benchmark
def compatibility(run: Run) -> Iterator[Figure]:
    """Copy a 10,000-file table out, then refresh it after a one-file append and after none."""
    files, copy = run.size(10_000), run.folder / "out/t"
    table = BigTable(run.folder / "lake/t", Shape(files, partitions=max(files // 100, 1)))
    table.create()
    copy.mkdir(parents=True)
    with Tarn().serve(run.folder / "tarn", "--mount", f"main.lake={table.root.parent}") as server:
        counts: list[int] = []

        def change(**properties: str) -> None:
            pairs = ", ".join(f"'{PREFIX}.{key}' = '{value}'" for key, value in properties.items())
            server.sql(f"ALTER TABLE lake.t SET TBLPROPERTIES ({pairs})")

        def refresh() -> None:
            counts.append(int(server.sql("REFRESH lake.t SYNC UNIFORM")[0]["copied_files"] or 0))

        def append() -> None:
            # A refresh that opened an older file would now fail.
            for file in table.root.glob("day=*/*.parquet"):
                file.unlink()
            table.links = 0
            table.append(1)

        def after_append() -> float:
            append()
            return milliseconds(refresh)

        def unasked() -> float:
            version = max(int(name[:20]) for name in os.listdir(log) if name.endswith(".json"))
            append()
            return milliseconds(lambda: await_file(log / f"{version + 1:020}.json"))

        log = copy / "_delta_log"
        server.sql(f"CREATE EXTERNAL LOCATION out URL '{copy.parent}'")
        server.sql("MSCK REPAIR TABLE lake.t SYNC METADATA")
        change(**{"enabledFormats": "compatibility", "compatibility.location": str(copy)})
        first_ms = milliseconds(refresh)
        yield Figure(f"first copy of {files:,} small files", first_ms, "ms")

        counts.clear()
        [append_ms] = medians(run.rounds(9), after_append)
        yield Figure("refresh after a one-file append", append_ms, "ms", first_ms, "first copy")
        yield Figure("copied for it", max(counts), "files", at_most=1, at_least=1)

        counts.clear()
        [idle_ms] = medians(run.rounds(9), lambda: milliseconds(refresh))
        yield Figure("refresh with nothing new", idle_ms, "ms")
        yield Figure("copied for it", max(counts), "files", at_most=0)

        change(**{"compatibility.targetRefreshInterval": "0 MINUTES"})
        [follow_ms] = medians(run.rounds(9), unasked)
        yield Figure("outside commit to copied, at 0 MINUTES", follow_ms, "ms", at_most=1000)
