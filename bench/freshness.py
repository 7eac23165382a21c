"""What it costs the server to keep tables current."""

import contextlib
import json
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from deltalake import DeltaTable

from bench.big_table import Action, BigTable, Shape, day, removal
from bench.cache import big_table
from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.processes import wait_for
from tools.program import Server, Tarn

FILES_PER_DAY = 100
COMMITS_PER_LOAD = 20


class Client:
    """Loads the tables of the schema `lake` over one connection."""

    def __init__(self, server: Server) -> None:
        self.server, self.connection = server, server.connect()
        self.tables_path = server.table_path("lake", "")

    def load(self, name: str) -> bytes | None:
        """None while the server is still publishing the table."""
        headers = {"Authorization": f"Bearer {self.server.token}"}
        self.connection.request("GET", f"{self.tables_path}/{name}", headers=headers)
        reply = self.connection.getresponse()
        body = reply.read()
        if reply.status not in (200, 503):
            raise RuntimeError(f"loading {name}: {reply.status} {body.decode()}")
        return body if reply.status == 200 else None

    def wait_for(self, name: str) -> None:
        wait_for(lambda: self.load(name), f"{name} to be published", 600)

    def load_ms(self, table: BigTable) -> float:
        """Times one load, which must show the table's last commit."""
        started = time.perf_counter()
        body = self.load(table.root.name)
        ms = (time.perf_counter() - started) * 1000
        seen = body and int(json.loads(body)["metadata"]["properties"]["delta-version"])
        if seen != table.version:
            raise RuntimeError(f"a load showed version {seen}, not {table.version}")
        return ms


@contextlib.contextmanager
def serving(run: Run, lake: object, *flags: str, tarn: Tarn | None = None) -> Iterator[Client]:
    folder = run.folder / str(uuid.uuid4())
    with (tarn or Tarn()).serve(folder, "--mount", f"main.lake={lake}", *flags) as server:
        yield Client(server)


def append_and_delete_ms(run: Run, table: BigTable) -> list[float]:
    # Each delete takes an old file of another day, and so of another manifest.
    old = [next(table.added(version)) for version in range(1, table.version - 4)]
    first = list(table.added(1))
    victims = iter([*old, *first[1 :: len(first) // 30]])
    with serving(run, table.root) as client:
        client.wait_for(table.root.name)

        def append() -> float:
            table.append(10)
            return client.load_ms(table)

        def delete() -> float:
            table.commit("DELETE", [removal(next(victims))])
            return client.load_ms(table)

        return medians(run.rounds(25), append, delete)


@benchmark
def commit_to_visible(run: Run) -> Iterator[Figure]:
    """Commit, then load over REST, at 10,000 to 1,000,000 files."""
    changes = ("append 10 files", "delete 1 file")
    few, some, many = (run.size(files) for files in (10_000, 100_000, 1_000_000))
    with big_table(Shape(some)) as table:
        (opening,) = medians(run.rounds(5), lambda: milliseconds(lambda: DeltaTable(table.root)))
        times = append_and_delete_ms(run, table)
    for change, ms, target in zip(changes, times, (1 / 80, 1 / 40), strict=True):
        yield Figure(f"{change}, at {some:,}", ms, "ms", opening, "delta-rs opens it", target)

    with big_table(Shape(few)) as small, big_table(Shape(many)) as large:
        small_times, large_times = (append_and_delete_ms(run, table) for table in (small, large))
    for change, large_ms, small_ms in zip(changes, large_times, small_times, strict=True):
        yield Figure(f"{change}, at {many:,}", large_ms, "ms", small_ms, f"at {few:,}", at_most=2)


def trickle(client: Client, root: Path, commits: int, keep: int | None) -> BigTable:
    """Each commit adds a file, and removes the oldest if more than `keep` are live."""
    table = BigTable(root, Shape(0, checkpoint=False))
    table.create()
    live: deque[Action] = deque()
    for n in range(commits):
        live.append(table.add(n // FILES_PER_DAY))
        if keep and len(live) > keep:
            table.commit("MERGE", [live[-1], removal(live.popleft())])
        else:
            table.commit("WRITE", [live[-1]])
        if table.version % 1000 == 0:
            table.checkpoint()
        if table.version % COMMITS_PER_LOAD == 0:
            client.load_ms(table)
    return table


def planner(client: Client, table: BigTable, where: str) -> Callable[[], float]:
    iceberg = client.server.catalog().load_table(("lake", table.root.name))
    return partial(milliseconds, lambda: list(iceberg.scan(where).plan_files()))


@benchmark
def many_commits(run: Run) -> Iterator[Figure]:
    """Load and plan after 20,000 small commits, beside 200."""
    counts = {"old": run.size(20_000), "young": 200}
    for kind, keep in (("growing", None), ("steady", 200)):
        (lake := run.folder / kind).mkdir()
        with serving(run, lake) as client:
            tables = [trickle(client, lake / name, n, keep) for name, n in counts.items()]
            loads = [partial(client.load_ms, table) for table in tables]
            measured = {"loadTable": medians(run.rounds(201), *loads)}
            # A plan of all of a growing table returns a hundred times the files.
            scans = {"all files": ["true", "true"]}
            if keep is None:
                last_days = [day((n - 1) // FILES_PER_DAY) for n in counts.values()]
                scans = {
                    "the first day": [f"day = '{day(0)}'"] * 2,
                    "the last day": [f"day = '{last}'" for last in last_days],
                }
            for name, filters in scans.items():
                planners = map(partial(planner, client), tables, filters)
                measured[f"PyIceberg plans {name}"] = medians(run.rounds(15), *planners)
        for what, (old_ms, young_ms) in measured.items():
            yield Figure(f"{kind} table, {what}", old_ms, "ms", young_ms, "after 200", at_most=2)
