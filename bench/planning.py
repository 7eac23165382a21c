"""A scan planned by the server, beside Iceberg's Java planner on the same metadata."""

import json
import random
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Figure, Run, benchmark, medians
from tools.iceberg_java import compile_program
from tools.program import REST_PATH, Server, Tarn

KEPT_FILES = 100
ROWS_A_FILE = 1000
NAMESPACES = f"{REST_PATH}/v1/catalogs/main/namespaces"


class Contest:
    """Each plan is of another range of ids."""

    def __init__(self, java: "subprocess.Popen[str]", files: int) -> None:
        self.java, self.files, self.chance = java, files, random.Random(1)

    def next_range(self) -> tuple[int, int]:
        first = self.chance.randrange(self.files - KEPT_FILES)
        return first * ROWS_A_FILE, (first + KEPT_FILES) * ROWS_A_FILE

    def java_says(self) -> list[str]:
        assert self.java.stdout
        if not (words := self.java.stdout.readline().split()):
            raise RuntimeError("the Java planner has ended")
        return words

    def in_java(self) -> float:
        print(*self.next_range(), file=self.java.stdin, flush=True)
        count, ms = self.java_says()
        return checked(int(count), float(ms))

    def on_server(self, server: Server) -> float:
        low, high = self.next_range()
        left = {"type": "gt-eq", "term": "id", "value": low}
        right = {"type": "lt", "term": "id", "value": high}
        body = json.dumps({"filter": {"type": "and", "left": left, "right": right}}).encode()
        started = time.perf_counter()
        plan = server.request(f"{NAMESPACES}/lake/tables/big/plan", "POST", body=body).json()
        return checked(len(plan["file-scan-tasks"]), (time.perf_counter() - started) * 1000)


def checked(count: int, ms: float) -> float:
    if count != KEPT_FILES:
        raise RuntimeError(f"a plan has {count} files")
    return ms


@benchmark
def planning(run: Run) -> Iterator[Figure]:
    """Plan a scan that keeps 100 of 100,000 files by a column's bounds, over HTTP."""
    files, home = run.size(100_000), run.folder / "tarn"
    command = compile_program(Path(__file__).with_name("BigPlans.java"), run.folder, "-Xmx4g")
    with Tarn().serve(home) as server:
        server.sql("CREATE SCHEMA main.lake")
        command += [server.rest_uri, server.token, str(files)]
        java = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        contest = Contest(java, files)
        contest.java_says()
    with java:
        medians(run.rounds(15), contest.in_java)  # for its compiler
        for what, flags, times in (("cached", [], 20), ("not cached", ["--manifest-cache=0"], 2)):
            with Tarn().serve(home, *flags) as server:
                turns = (lambda: contest.on_server(server), contest.in_java)
                ours, theirs = medians(run.rounds(11), *turns)
            yield Figure(f"manifests {what}", ours, "ms", theirs, "Java", at_most=1 / times)
