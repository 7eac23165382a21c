"""Loads and commits on PostgreSQL, beside SQLite and Iceberg's reference server."""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Figure, Run, benchmark, medians
from bench.rest import LOADS, in_own_network, start_yardstick
from bench.rest_load import Workload
from tools import reference
from tools.postgres import Postgres
from tools.program import Tarn

SECONDS = 2


def rates(run: Run, what: str, *workloads: Workload) -> list[float]:
    def rate(workload: Workload) -> float:
        os.sync()  # so that none pays for another's writes
        return LOADS[what][0](workload, 1 if run.quick else SECONDS)

    return medians(run.rounds(3), *(partial(rate, workload) for workload in workloads))


def yardstick_rates(run: Run) -> dict[str, float]:
    with start_yardstick(run.folder / "yardstick"):
        workload, found = Workload(reference.URI, None, run.folder), {}
        for what, (measure, _) in LOADS.items():
            measure(workload, 1 if run.quick else 20)  # for the JIT
            [found[what]] = rates(run, what, workload)
        return found


@benchmark
def replicas(run: Run) -> Iterator[Figure]:
    """Load and commit through a replica on PostgreSQL, beside SQLite and the reference server."""
    theirs = in_own_network(run, "bench.replicas")
    with (
        Postgres(durable=True) as postgres,
        Tarn().serve(run.folder / "alone") as alone,
        Tarn().serve(run.folder / "replica", "--metastore", postgres.new_database()) as replica,
    ):
        workloads = [Workload(s.rest_uri, s.token, run.folder) for s in (replica, alone)]
        for what in LOADS:
            shared, local = rates(run, what, *workloads)
            yield Figure(f"{what} on PostgreSQL", shared, "a second", local, "SQLite")
            yield Figure("  the same", shared, "a second", theirs[what], "reference server")


if __name__ == "__main__":
    print(json.dumps(yardstick_rates(Run(Path(sys.argv[1]), quick="quick" in sys.argv[2:]))))
