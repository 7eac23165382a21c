"""VACUUM of a large Delta table, beside delta-rs's."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from deltalake import DeltaTable

from bench.big_table import BigTable, Shape, now_ms, removal
from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.program import Tarn

EIGHT_DAYS_MS = 8 * 86_400_000


def remove_every_other_file(table: BigTable) -> list[Path]:
    """In a commit that, like all before it, looks eight days old."""
    added = itertools.chain.from_iterable(map(table.added, range(table.version + 1)))
    removals = [removal(action) for action in itertools.islice(added, 0, None, 2)]
    then_ms = now_ms() - EIGHT_DAYS_MS
    for action in removals:
        action["remove"]["deletionTimestamp"] = then_ms
    table.commit("DELETE", removals)
    for version in range(table.version + 1):
        os.utime(table.commit_path(version), (then_ms / 1000, then_ms / 1000))
    return [table.root / action["remove"]["path"] for action in removals]


@benchmark
def vacuum(run: Run) -> Iterator[Figure]:
    """VACUUM a table of 100,000 files, half of which were removed eight days ago."""
    table = BigTable(run.folder / "lake/t", shape := Shape(run.size(100_000)))
    table.create()
    dead = remove_every_other_file(table)
    (blank := run.folder / "blank").touch()
    os.utime(blank, (0, 0))  # delta-rs goes by a file's own time once its tombstone has expired
    with Tarn().serve(run.folder) as server:
        server.sql(f"CREATE EXTERNAL LOCATION lake URL '{table.root.parent.as_uri()}'")
        server.sql("CREATE SCHEMA main.s")
        server.sql(f"CREATE TABLE s.t USING DELTA LOCATION '{table.root.as_uri()}'")
        server.sql("ALTER TABLE s.t STOP PUBLISHING")

    def timed(delete: Callable[[], int]) -> float:
        for path in dead:
            if not path.exists():
                os.link(blank, path)
        counts: list[int] = []
        took = milliseconds(lambda: counts.append(delete()))
        if counts != [len(dead)] or any(path.exists() for path in dead):
            raise RuntimeError(f"{counts} files were deleted, and not the {len(dead)} dead ones")
        return took

    def ours() -> float:
        with Tarn().serve(run.folder) as server:  # a new one, which has nothing cached
            return timed(lambda: int(server.sql("VACUUM s.t")[0]["deleted_files"] or 0))

    def theirs() -> float:
        return timed(lambda: len(DeltaTable(table.root).vacuum(dry_run=False, full=True)))

    tarn, delta_rs = medians(run.rounds(3), ours, theirs)
    yield Figure(f"{shape}, half of them deleted", tarn, "ms", delta_rs, "delta-rs")
