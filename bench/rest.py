"""The REST catalog's rates beside Iceberg's reference server, and what it costs to have running."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from bench.harness import Figure, Run, benchmark, medians
from bench.rest_load import Workload
from tools import ROOT, reference
from tools.processes import Background
from tools.program import PROGRAM, Tarn

# Each has the least ratio to the yardstick that is wanted.
LOADS: dict[str, tuple[Callable[[Workload, int], float], float]] = {
    "loads": (Workload.loads, 6),
    "commits by one writer": (partial(Workload.commits, writers=1), 1.3),
    "commits by eight writers": (partial(Workload.commits, writers=8), 1.5),
}


def start_yardstick(folder: Path) -> Background:
    """It syncs its database and writes no metadata files, so no real catalog is as fast."""
    return reference.start(folder, "org.apache.iceberg.inmemory.InMemoryFileIO")


def contest(run: Run) -> dict[str, list[float]]:
    """Tarn's rate and the yardstick's, for each load."""
    seconds, warm_up_seconds = (1, 1) if run.quick else (3, 30)
    with start_yardstick(run.folder / "yardstick"), Tarn().serve(run.folder / "tarn") as tarn:
        ours = Workload(tarn.rest_uri, tarn.token, run.folder)
        theirs = Workload(reference.URI, None, run.folder)

        def rate(measure: Callable[[Workload, int], float], workload: Workload) -> float:
            os.sync()  # so that neither pays for the other's writes
            return measure(workload, seconds)

        rates = {}
        for what, (measure, _) in LOADS.items():
            measure(theirs, warm_up_seconds)
            turns = (partial(rate, measure, workload) for workload in (ours, theirs))
            rates[what] = medians(run.rounds(5), *turns)
        return rates


def in_own_network(run: Run, module: str) -> Any:
    """What the module prints. It has a network of its own, as the yardstick listens everywhere."""
    command = [sys.executable, "-m", module, str(run.folder), *["quick"] * run.quick]
    return json.loads(subprocess.check_output([*reference.OWN_NETWORK, *command], cwd=ROOT))


@benchmark
def rest(run: Run) -> Iterator[Figure]:
    """Load and commit over REST, beside Iceberg's reference server with its files in memory."""
    for what, (ours, theirs) in in_own_network(run, "bench.rest").items():
        yield Figure(what, ours, "a second", theirs, "reference server", at_least=LOADS[what][1])


def ready_ms(home: Path) -> float:
    """Waits on the server's own output, since polling would blur so short a time."""
    command = [str(PROGRAM), "serve", "--home", str(home), "--listen", "127.0.0.1:0"]
    started = time.perf_counter()
    with subprocess.Popen(
        command, env=Tarn().env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            assert server.stdout
            connection = http.client.HTTPConnection(server.stdout.readline().split("//")[1].strip())
            connection.request("GET", "/readyz")
            if connection.getresponse().status != 200:
                raise RuntimeError("the server is not ready")
            return (time.perf_counter() - started) * 1000
        finally:
            server.terminate()


def resident_mb(server: Background) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) * 1024 / 1e6


@benchmark
def server_start(run: Run) -> Iterator[Figure]:
    """Start the server until /readyz answers, and leave it idle."""
    home = run.folder / "home"
    first_ms, later_ms = medians(
        run.rounds(15), lambda: ready_ms(run.folder / str(uuid.uuid4())), partial(ready_ms, home)
    )
    yield Figure("ready, with a new home", first_ms, "ms", at_most=200)
    yield Figure("ready, with an old home", later_ms, "ms", at_most=200)
    with Tarn().serve(run.folder / "server") as server:
        time.sleep(3)
        yield Figure("resident when idle", resident_mb(server), "MB", at_most=100)
        workload, tables = Workload(server.rest_uri, server.token, run.folder), run.size(320)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: workload.create_history(1000, 1000), range(tables)))
        yield Figure(f"after writing {tables} tables of 1,000 snapshots", resident_mb(server), "MB")
        time.sleep(1 if run.quick else 90)
        yield Figure("  and 90 s later", resident_mb(server), "MB", at_most=100)


if __name__ == "__main__":
    print(json.dumps(contest(Run(Path(sys.argv[1]), quick="quick" in sys.argv[2:]))))
