"""A table's first publication, as the whole `tarn sync` process."""

import dataclasses
import json
import statistics
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

from deltalake import DeltaTable

from bench.big_table import BigTable, Shape
from bench.cache import big_table, filled_minio, remove_tree
from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools import INSTALLED
from tools.minio import BUCKET
from tools.program import PROGRAM, Tarn

SHAPES = [
    Shape(50_000),
    Shape(50_000, columns=40, partitions=10_000),
    Shape(100_000),
    Shape(100_000, columns=6, partitions=1),
    Shape(100_000, columns=40, partitions=10_000),
]


class Syncs:
    """Times first publications, and keeps the peak memory of each."""

    def __init__(self, run: Run, tarn: Tarn, files: int) -> None:
        self.folder, self.tarn, self.files = run.folder, tarn, files
        self.peaks_mb: list[float] = []

    def of(self, table: object, *flags: str) -> float:
        # A child of this process would inherit its peak, so GNU time stands between them.
        peak, report = self.folder / "peak", self.folder / "report"
        command = [INSTALLED / "test/bin/time", "--format=%M", f"--output={peak}", PROGRAM]
        words = list(map(str, [*command, "sync", table, "--json", *flags]))
        with report.open("w") as out:
            ms = milliseconds(lambda: subprocess.check_call(words, env=self.tarn.env, stdout=out))
        if (published := json.loads(report.read_text())["data_files"]) != self.files:
            raise RuntimeError(f"{table} has {self.files} files, but {published} were published")
        self.peaks_mb.append(int(peak.read_text()) * 1024 / 1e6)
        return ms

    def afresh(self, table: BigTable) -> float:
        remove_tree(table.root / "_iceberg")
        return self.of(table.root)

    @property
    def peak_mb(self) -> float:
        return statistics.median(self.peaks_mb)


def beside_delta_rs(run: Run, shape: Shape, at_most: float | None) -> Iterator[Figure]:
    shape = dataclasses.replace(shape, files=run.size(shape.files))
    syncs = Syncs(run, Tarn(), shape.files + 50)
    with big_table(shape) as table:
        ours, theirs = medians(
            run.rounds(7),
            lambda: syncs.afresh(table),
            lambda: milliseconds(lambda: DeltaTable(table.root)),
        )
    yield Figure(str(shape), ours, "ms", theirs, "delta-rs opens it", at_most)
    yield Figure("  peak memory", syncs.peak_mb, "MB", at_most=170)


@benchmark
def first_sync(run: Run) -> Iterator[Figure]:
    """Publish 50,000 to 100,000 files, in five shapes."""
    for shape in SHAPES:
        yield from beside_delta_rs(run, shape, at_most=0.85)


@benchmark
def no_checkpoint(run: Run) -> Iterator[Figure]:
    """Publish 100,000 files from JSON commits alone."""
    yield from beside_delta_rs(run, Shape(100_000, checkpoint=False), at_most=None)


@benchmark
def million_files(run: Run) -> Iterator[Figure]:
    """Publish 1,000,000 files, beside 100,000."""
    few, many = Shape(run.size(100_000)), Shape(run.size(1_000_000))
    small_syncs, large_syncs = (Syncs(run, Tarn(), shape.files + 50) for shape in (few, many))
    with big_table(few) as small, big_table(many) as large:
        small_ms, large_ms = medians(
            run.rounds(3), lambda: small_syncs.afresh(small), lambda: large_syncs.afresh(large)
        )
    # Ten times the files, and a fifth more for noise.
    yield Figure(str(many), large_ms, "ms", small_ms, f"{few.files:,} files", at_most=12)
    yield Figure("  peak memory", large_syncs.peak_mb, "MB", at_most=500)


@benchmark
def first_sync_s3(run: Run) -> Iterator[Figure]:
    """Publish 20,000 files on MinIO, and count the requests."""
    shape = Shape(run.size(20_000))

    def make(lake: Path) -> None:
        BigTable(lake / "t", shape).create()

    with filled_minio(str(shape), make) as minio:
        syncs, requests = Syncs(run, Tarn(minio.env), shape.files), []

        def sync() -> float:
            output, before = f"{BUCKET}/{uuid.uuid4()}", minio.requests()
            ms = syncs.of(f"s3://{BUCKET}/t", "--output", f"s3://{output}")
            requests.append(minio.requests() - before)
            minio.fs.delete_dir(output)
            return ms

        (ms,) = medians(run.rounds(3), sync)
    yield Figure(str(shape), ms, "ms")
    yield Figure("  requests", max(requests) / shape.files, "for each data file", at_most=1.05)
