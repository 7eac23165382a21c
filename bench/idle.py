"""What it costs the server to watch tables that nobody writes to."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.big_table import BigTable, Shape
from bench.cache import cached, filled_minio
from bench.freshness import Client, serving
from bench.harness import Figure, Run, benchmark
from tools.minio import BUCKET
from tools.program import Tarn


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def idle_rates(run: Run, client: Client, tables: int, *counters: Callable[[], int]) -> list[float]:
    """The server's share of a core in per cent, then each counter's growth in a second."""
    for n in range(tables):
        client.wait_for(f"t{n}")
    seconds = 3 if run.quick else 60
    time.sleep(seconds / 2)
    meters = [lambda: 100 * cpu_seconds(client.server.process.pid), *counters]
    before = [meter() for meter in meters]
    time.sleep(seconds)
    return [(meter() - start) / seconds for meter, start in zip(meters, before, strict=True)]


@benchmark
def idle_tables(run: Run) -> Iterator[Figure]:
    """Watch 5,000 idle tables, on disk and on MinIO."""
    tables = run.size(5000)
    what = f"{tables:,} tables"

    def make(lake: Path) -> None:
        for n in range(tables):
            BigTable(lake / f"t{n}", Shape(1, columns=3, partitions=1, checkpoint=False)).create()

    with (
        cached(what, lambda folder: make(folder / "lake")) as folder,
        serving(run, folder / "lake", "--output", str(run.folder / "views")) as client,
    ):
        (cpu,) = idle_rates(run, client, tables)
    yield Figure(f"{what} on disk", cpu, "% of a core", at_most=2)

    with filled_minio(what, lambda lake: make(lake / "tables")) as minio:
        output = f"{BUCKET}/{uuid.uuid4()}"
        flags = ("--output", f"s3://{output}")
        with serving(run, f"s3://{BUCKET}/tables", *flags, tarn=Tarn(minio.env)) as client:
            cpu, requests = idle_rates(run, client, tables, minio.requests)
        minio.fs.delete_dir(output)
    yield Figure(f"{what} on MinIO", cpu, "% of a core", at_most=2)
    yield Figure("  requests", requests, "a second", at_most=5)
